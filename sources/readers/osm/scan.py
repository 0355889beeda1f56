"""One pass over a snapshot that gathers the layers of features inside some boxes.

Tags are filtered in libosmium, since each object that reaches Python costs microseconds. Node locations go
to a file and features are dropped in batches, so memory follows the city and not the extract.
"""

import os
from collections.abc import Collection, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import osmium
import pandas as pd
import shapely
from osmium.filter import EntityFilter, InvertFilter, KeyFilter, TagFilter
from osmium.osm import AREA, NODE, RELATION, WAY

from sources.readers.osm.files import osm_file
from urbangrid.geodesy import LONLAT, Box
from urbangrid.indicators import osm_tags

COLUMNS = {
    "roads": {"walkable": "bool"},
    "paths": {"walkable": "bool"},
    "places": {"category": "str", "name": "str"},
    "land_use": {"code": "str"},
    "buildings": {"height_m": "float64"},
}
_STREET_LAYER = dict.fromkeys(osm_tags.ROADS, "roads") | dict.fromkeys(osm_tags.PATHS, "paths")
_BATCH = 20_000

# libosmium decodes far ahead of Python unless its queues are short.
os.environ.setdefault("OSMIUM_MAX_OSMDATA_QUEUE_SIZE", "4")
os.environ.setdefault("OSMIUM_MAX_INPUT_QUEUE_SIZE", "4")


class Layer:
    """The features of one layer that meet the boxes, and a count of those in the file that were broken."""

    def __init__(self, name: str, boxes: list[Box]) -> None:
        self.skipped = 0
        self._types = {"kind": "str", "id": "int64"} | COLUMNS[name]
        self._window = shapely.MultiPolygon([shapely.box(*box) for box in boxes])
        shapely.prepare(self._window)
        self._rows: list[tuple[Any, ...]] = []
        self._kept: list[gpd.GeoDataFrame] = []

    def add(self, *row: Any) -> None:
        """A row is hex WKB, the object's kind and id, then the layer's columns."""
        self._rows.append(row)
        if len(self._rows) == _BATCH:
            self._flush()

    def table(self) -> gpd.GeoDataFrame:
        self._flush()
        return pd.concat(self._kept, ignore_index=True)

    def _flush(self) -> None:
        geometry = shapely.from_wkb(np.array([bytes.fromhex(row[0]) for row in self._rows], object))
        inside = np.flatnonzero(shapely.intersects(self._window, geometry))
        table = pd.DataFrame([self._rows[index][1:] for index in inside], columns=list(self._types))
        self._kept.append(gpd.GeoDataFrame(table.astype(self._types), geometry=geometry[inside], crs=LONLAT))
        self._rows.clear()


class Scan:
    def __init__(self, names: Collection[str], boxes: list[Box]) -> None:
        self.layers = {name: Layer(name, boxes) for name in names}
        self._wkb = osmium.geom.WKBFactory()

    def run(self, path: Path, scratch: Path) -> None:
        processor = osmium.FileProcessor(osm_file(path)).with_locations(
            f"sparse_file_array,{scratch / 'nodes'}"
        )
        if area_filters := self._area_filters():
            processor.with_areas(_any_of(area_filters))
        streets = [("highway", kind) for kind, name in _STREET_LAYER.items() if name in self.layers]
        wanted = [*area_filters, TagFilter(*streets)] if streets else area_filters
        processor.with_filter(
            EntityFilter(WAY | RELATION | AREA | (NODE if "places" in self.layers else WAY))
        )
        processor.with_filter(KeyFilter(*osm_tags.PLACE_CATEGORIES).enable_for(NODE))
        processor.with_filter(_any_of(wanted).enable_for(WAY | RELATION | AREA))
        handle = {
            osmium.osm.Node: self._node,
            osmium.osm.Way: self._way,
            osmium.osm.Relation: self._relation,
            osmium.osm.Area: self._area,
        }
        for item in processor:
            handle[type(item)](item)

    def _area_filters(self) -> list[Any]:
        filters = {
            # By key alone, as a place's value may be a list.
            "places": KeyFilter(*osm_tags.PLACE_CATEGORIES),
            "land_use": TagFilter(*osm_tags.LAND_USE_CODES),
            "buildings": KeyFilter("building"),
        }
        return [passes for name, passes in filters.items() if name in self.layers]

    def _area_rows(self, tags: osm_tags.Tags) -> Iterator[tuple[Layer, tuple[Any, ...]]]:
        layers = self.layers
        if "places" in layers:
            for category in osm_tags.place_categories(tags):
                yield layers["places"], (category, tags.get("name", ""))
        if "land_use" in layers and (code := osm_tags.land_use_code(tags)):
            yield layers["land_use"], (code,)
        if "buildings" in layers and osm_tags.is_building(tags):
            yield layers["buildings"], (osm_tags.building_height_m(tags),)

    def _node(self, node: osmium.osm.Node) -> None:
        tags = node.tags
        for category in osm_tags.place_categories(tags):
            if node.location.valid():
                point = self._wkb.create_point(node)
                self.layers["places"].add(point, "node", node.id, category, tags.get("name", ""))

    def _way(self, way: osmium.osm.Way) -> None:
        tags = way.tags
        highway = tags.get("highway", "")
        layer = self.layers.get(_STREET_LAYER.get(highway, ""))
        if layer and tags.get("area", "") != "yes":
            walkable = highway not in osm_tags.NOT_WALKABLE and tags.get("foot", "") != "no"
            try:
                layer.add(self._wkb.create_linestring(way), "way", way.id, walkable)
            except (osmium.InvalidLocationError, RuntimeError):
                layer.skipped += 1
                if stretches := _stretches(way):
                    layer.add(shapely.MultiLineString(stretches).wkb_hex, "way", way.id, walkable)
        if len(way.nodes) > 3 and way.is_closed() and tags.get("area", "") != "no":
            self._expect_area(tags)

    def _relation(self, relation: osmium.osm.Relation) -> None:
        if relation.tags.get("type", "") in ("multipolygon", "boundary"):
            self._expect_area(relation.tags)

    def _expect_area(self, tags: osm_tags.Tags) -> None:
        # libosmium drops broken areas in silence, so each counts as skipped until it arrives.
        for layer, _ in self._area_rows(tags):
            layer.skipped += 1

    def _area(self, area: osmium.osm.Area) -> None:
        rows = list(self._area_rows(area.tags))
        if rows and area.num_rings()[0]:
            polygon = self._wkb.create_multipolygon(area)
            for layer, row in rows:
                layer.skipped -= 1
                layer.add(polygon, "area", area.id, *row)


def _any_of(filters: list[Any]) -> Any:
    """A chain of filters passes what all of them pass, so "any" is "not all of the opposites"."""
    return InvertFilter(*(InvertFilter(passes) for passes in filters))


def _stretches(way: osmium.osm.Way) -> list[list[tuple[float, float]]]:
    """The runs of a way's nodes that the extract has."""
    points = [(node.lon, node.lat) if node.location.valid() else None for node in way.nodes]
    runs = [[point for point in run if point] for _, run in groupby(points, key=bool)]
    return [run for run in runs if len(set(run)) > 1]
