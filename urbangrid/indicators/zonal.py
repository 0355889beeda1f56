"""Zonal statistics, with each pixel weighted by the exact share of it that a zone covers.

Zones go to the raster's CRS and the raster is never resampled, so sums are conserved.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely
from exactextract import exact_extract
from exactextract.feature import Feature, FeatureSource
from exactextract.raster import NumPyRasterSource
from pyproj import CRS
from shapely.affinity import translate

from urbangrid import cluster, geodesy
from urbangrid.geodesy import LONLAT, Floats, Geometries, Indices
from urbangrid.raster import Pixels, Raster

# Pixels are read in blocks of this side, so memory does not grow with the raster or the zones.
BLOCK_PIXELS = 1024
# Less of a pixel than this is rounding: the zone only touches it.
_SLIVER = 1e-8


@dataclass
class ZonalStats:
    """One value per zone. All but `reached` are NaN for a zone with no valid pixel."""

    sum: Floats
    mean: Floats
    min: Floats
    max: Floats
    reached: np.ndarray
    """Whether the zone meets the extent of any tile."""


def zonal_stats(zones: Geometries, tiles: Sequence[Raster], *, additive: bool = False) -> ZonalStats:
    """Summarize a raster, given as tiles in any CRS, over unwrapped lon/lat polygons.

    Where tiles overlap the first one counts. For `additive` quantities a later tile adds to it unless it
    repeats the same value, because national files each hold their own part of a border pixel.
    """
    total, weighted, weight = np.zeros((3, len(zones)))
    low, high = np.full((2, len(zones)), np.nan)
    reached = np.zeros(len(zones), bool)
    for position, tile in enumerate(tiles):
        parts, owner = _parts_in(zones, tile)
        reached[owner] = True
        # Weights are true areas, so that tiles of different resolutions average correctly.
        pixel_m2 = np.prod(tile.pixel_size) * _m2_per_unit(parts, tile.crs) if len(tiles) > 1 else None
        tasks = _tasks(parts, tile, tiles[:position], additive)
        for members, (sums, counts, minima, maxima) in cluster.starmap(_extract, tasks):
            scale = 1 if pixel_m2 is None else pixel_m2[members]
            np.add.at(total, owner[members], sums)
            np.add.at(weighted, owner[members], sums * scale)
            np.add.at(weight, owner[members], counts * scale)
            np.fmin.at(low, owner[members], minima)
            np.fmax.at(high, owner[members], maxima)
    weight[weight == 0] = np.nan
    # Rounding must not push a mean past its own pixels, and so past a range's limit.
    mean = np.clip(weighted / weight, low, high)
    return ZonalStats(np.where(np.isnan(weight), np.nan, total), mean, low, high, reached)


def _parts_in(zones: Geometries, tile: Raster) -> tuple[Geometries, Indices]:
    """The zones' parts that meet a tile, in its CRS, and the zone of each."""
    parts, owner = shapely.get_parts(geodesy.split_at_antimeridian(zones), return_index=True)
    parts = geodesy.project(parts, LONLAT, tile.crs)
    if tile.bounds[2] > 180 and CRS(tile.crs).is_geographic:
        western = np.flatnonzero(shapely.bounds(parts)[:, 0] < 0)
        turned = np.array([translate(part, 360) for part in parts[western]], object)
        parts, owner = np.concatenate([parts, turned]), np.concatenate([owner, owner[western]])
    kept = np.isfinite(shapely.bounds(parts)).all(axis=1)
    extent = shapely.box(*tile.bounds).buffer(-_SLIVER * min(tile.pixel_size))
    kept[kept] = shapely.intersects(extent, parts[kept])
    return parts[kept], owner[kept]


def _m2_per_unit(parts: Geometries, crs: str) -> Floats:
    return geodesy.areas_m2(geodesy.project(parts, crs, LONLAT)) / shapely.area(parts)


def _tasks(
    parts: Geometries, tile: Raster, earlier_tiles: Sequence[Raster], additive: bool
) -> Iterator[tuple[Indices, np.ndarray, Pixels]]:
    for members, pixels in _blocks(parts, tile):
        for earlier in earlier_tiles:
            pixels = _without_repeats(pixels, earlier, additive)
        for run in cluster.runs(len(members)):
            yield members[run], shapely.to_wkb(parts[members[run]]), pixels


def _blocks(parts: Geometries, tile: Raster) -> Iterator[tuple[Indices, Pixels]]:
    """Cut the tile into disjoint blocks, and read of each only what its parts need."""
    if not len(parts):
        return
    west, _, _, north = tile.bounds
    width, height = tile.pixel_size
    bounds = shapely.bounds(parts)
    # Blocks are cut half a pixel inside their edge, so that rounding cannot give a pixel to two of them.
    columns = np.floor((bounds[:, [0, 2]].clip(west, tile.bounds[2]) - west) / width / BLOCK_PIXELS)
    rows = np.floor((north - bounds[:, [3, 1]].clip(tile.bounds[1], north)) / height / BLOCK_PIXELS)
    spans = np.unique(np.hstack([rows, columns]).astype(int), axis=0)
    blocks = {(r, c) for r0, r1, c0, c1 in spans for r in range(r0, r1 + 1) for c in range(c0, c1 + 1)}
    tree = shapely.STRtree(parts)
    for row, column in sorted(blocks):
        left, top = west + column * BLOCK_PIXELS * width, north - row * BLOCK_PIXELS * height
        right = min(left + BLOCK_PIXELS * width, tile.bounds[2])
        bottom = max(top - BLOCK_PIXELS * height, tile.bounds[1])
        members = np.sort(tree.query(shapely.box(left, bottom, right, top)))
        if len(members) and right - left > width / 2 and top - bottom > height / 2:
            first = (left + width / 2, bottom + height / 2)
            last = (right - width / 2, top - height / 2)
            needed = shapely.total_bounds(parts[members]).clip(first * 2, last * 2)
            yield members, tile.read(tuple(needed))


def _without_repeats(pixels: Pixels, earlier: Raster, additive: bool) -> Pixels:
    to_earlier = geodesy.transformer(pixels.crs, earlier.crs)
    box = to_earlier.transform_bounds(*pixels.bounds)
    if not np.isfinite(box).all() or not shapely.box(*box).intersects(shapely.box(*earlier.bounds)):
        return pixels
    known = earlier.read(box).at(*to_earlier.transform(*pixels.centres()))
    same_pixels = pixels.crs == earlier.crs and np.allclose(pixels.pixel_size, earlier.pixel_size)
    repeated = known == pixels.values if additive and same_pixels else ~np.isnan(known)
    return replace(pixels, values=np.where(repeated, np.nan, pixels.values))


class _WkbFeature(Feature):
    def __init__(self, wkb: bytes) -> None:
        super().__init__()
        self._wkb = wkb

    def geometry(self) -> bytes:
        return self._wkb

    def fields(self) -> list[str]:
        return []


class _WkbFeatures(FeatureSource):
    """exactextract's own source for GeoPandas passes each zone through GeoJSON text."""

    def __init__(self, wkb: np.ndarray) -> None:
        super().__init__()
        self._wkb = wkb

    def count(self) -> int:
        return len(self._wkb)

    def __iter__(self) -> Iterator[Feature]:
        return map(_WkbFeature, self._wkb)

    def srs_wkt(self) -> None:
        return None


def _extract(members: Indices, wkb: np.ndarray, pixels: Pixels) -> tuple[Indices, Floats]:
    """The members, and rows of their sum, covered pixels, minimum and maximum."""
    names = ["sum", "count", "min", "max"]
    operations = [f"{name}={name}(min_coverage_frac={_SLIVER})" for name in names]
    raster = NumPyRasterSource(np.ascontiguousarray(pixels.values, float), *pixels.bounds)
    table = exact_extract(raster, _WkbFeatures(wkb), operations, output="pandas")
    return members, table[names].to_numpy(float).T
