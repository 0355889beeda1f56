"""What the map needs of one city: its cells, their values in every year, and their images."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from urbangrid.analysis.published import Published
from urbangrid.geodesy import Geometries, unwrap
from urbangrid.imagery.manifest import Manifest
from urbangrid.store import partition_file

_MICRODEGREES = 1e6
_IMAGES_PER_CELL_AND_YEAR = 5
# An outline is kept to this part of its city's width, which is under a pixel until one zooms far in.
_DETAIL = 1 / 20_000


def map_size(published: Published, city: str) -> tuple[int, int]:
    """About how many cells and values the city would add to the page."""
    footers = {year: footer for (name, year), footer in published.footers.items() if name == city}
    cells = len(published.store.read_table(partition_file("indicators", city, max(footers)), ["year"]))
    columns = sum(record.status.has_data for footer in footers.values() for record in footer.records.values())
    return cells, cells * columns


def city_data(published: Published, city: str) -> tuple[dict[str, Any], bytes]:
    """JSON, and the arrays that it names by their start and length."""
    arrays: list[NDArray[Any]] = []
    end = 0

    def place(values: Any, kind: str) -> tuple[int, int]:
        nonlocal end
        arrays.append(np.asarray(values, kind).ravel())
        end += len(arrays[-1])
        return end - len(arrays[-1]), len(arrays[-1])

    years = list(published.of_city(city))
    cells = pd.concat(
        [year.frame[["cell_id", "geometry", "area_km2", "inside_share"]] for year in years[::-1]]
    )
    cells = cells.drop_duplicates("cell_id").set_index("cell_id")
    values: dict[str, dict[int, tuple[int, int]]] = defaultdict(dict)
    for year in years:
        aligned = year.frame.set_index("cell_id")[year.measured].astype(float).reindex(cells.index)
        for column in aligned:
            values[column][year.year] = place(aligned[column], "<f4")

    west, south, east, north = years[-1].footer.bounds
    detail = max(east - west, north - south) * _DETAIL
    polygons = unwrap(shapely.from_wkb(cells["geometry"].to_numpy()), (west + east) / 2)
    if years[-1].footer.layout.startswith("zones"):
        polygons = shapely.simplify(polygons, detail)
    about = {
        "ids": list(cells.index),
        "layout": years[-1].footer.layout,
        "shapes": {name: place(array, "<i4") for name, array in _shapes(polygons).items()},
        "area": place(cells["area_km2"], "<f4"),
        "inside": place(cells["inside_share"], "<f4"),
        "values": values,
        "boundary": _boundary(published, city, detail),
        "images": _images(published, city, [year.year for year in years], cells.index),
    }
    return about, b"".join(array.tobytes() for array in arrays)


def _shapes(polygons: Geometries) -> dict[str, NDArray[Any]]:
    """Each point is given as the step from the last one, which compresses well on a regular grid."""
    parts, cell = shapely.get_parts(polygons, return_index=True)
    rings, part = shapely.get_rings(parts, return_index=True)
    points = np.rint(shapely.get_coordinates(rings) * _MICRODEGREES)
    return {
        "rings": np.bincount(cell[part], minlength=len(polygons)),
        "points": shapely.get_num_coordinates(rings),
        "steps": np.diff(points, axis=0, prepend=0),
    }


def _boundary(published: Published, city: str, detail: float) -> list[Any]:
    """Rings of latitude and longitude, in Leaflet's order."""
    if not published.store.exists(name := f"grids/{city}.json"):
        return []
    boundary = shapely.geometry.shape(published.store.read_json(name)["boundary"]).simplify(detail)
    rings = shapely.get_rings(shapely.get_parts(boundary))
    return [shapely.get_coordinates(ring)[:, ::-1].round(6).tolist() for ring in rings]


def _images(published: Published, city: str, years: list[int], ids: pd.Index) -> dict[int, list[Any]]:
    """They are linked, not embedded: the page stays small, and passes on no image that it may not."""
    position = {cell_id: index for index, cell_id in enumerate(ids)}
    images: dict[int, list[Any]] = defaultdict(list)
    for year in years:
        counts: dict[str, int] = defaultdict(int)
        for entry in Manifest.read(published.store, city, year).entries:
            if entry.cell_id in position and entry.outdoor is not False:
                counts[entry.cell_id] += 1
                if counts[entry.cell_id] <= _IMAGES_PER_CELL_AND_YEAR:
                    credit = ", ".join(
                        dict.fromkeys(filter(None, (entry.author, entry.source, entry.licence)))
                    )
                    images[position[entry.cell_id]].append(
                        [year, entry.kind, entry.path, credit, entry.synthetic]
                    )
    return images
