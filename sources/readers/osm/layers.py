"""The layers of features that are taken from OSM, and which objects belong to each."""

from collections.abc import Collection, Iterator
from typing import Any

from osmium.filter import KeyFilter, TagFilter

from urbangrid.indicators import osm_tags

COLUMNS = {
    "roads": {"walkable": "bool"},
    "paths": {"walkable": "bool"},
    "places": {"category": "str"},
    "land_use": {"code": "str"},
    "buildings": {"height_m": "float64"},
}
_STREET_LAYER = dict.fromkeys(osm_tags.ROADS, "roads") | dict.fromkeys(osm_tags.PATHS, "paths")
_AREA_KEYS = {
    # By key alone, as a place's value may be a list.
    "places": set(osm_tags.PLACE_CATEGORIES),
    "land_use": {key for key, _ in osm_tags.LAND_USE_CODES},
    "buildings": {"building"},
}

Row = tuple[str, Any]
"""A layer, and the value of its one column."""


class Layers:
    def __init__(self, names: Collection[str]) -> None:
        self.names = names
        self.area_keys = {key for name in names for key in _AREA_KEYS.get(name, ())}
        heights = ("height", "building:levels") if "buildings" in names else ()
        self.keys = {*self.area_keys, *heights, "highway", "foot", "area"}

    def way_filters(self) -> list[Any]:
        """Any way of these layers passes one of them."""
        streets = [("highway", kind) for kind, name in _STREET_LAYER.items() if name in self.names]
        filters: list[Any] = [KeyFilter(*self.area_keys)] if self.area_keys else []
        return [*filters, TagFilter(*streets)] if streets else filters

    def point_rows(self, tags: osm_tags.Tags) -> Iterator[Row]:
        if "places" in self.names:
            for category in osm_tags.place_categories(tags):
                yield "places", category

    def line_rows(self, tags: osm_tags.Tags) -> Iterator[Row]:
        highway = tags.get("highway", "")
        if (name := _STREET_LAYER.get(highway)) and name in self.names and tags.get("area", "") != "yes":
            yield name, highway not in osm_tags.NOT_WALKABLE and tags.get("foot", "") != "no"

    def area_rows(self, tags: osm_tags.Tags) -> Iterator[Row]:
        yield from self.point_rows(tags)
        if "land_use" in self.names and (code := osm_tags.land_use_code(tags)):
            yield "land_use", code
        if "buildings" in self.names and osm_tags.is_building(tags):
            yield "buildings", osm_tags.building_height_m(tags)

    def ring_rows(self, tags: osm_tags.Tags) -> Iterator[Row]:
        """For a closed way."""
        if tags.get("area", "") != "no":
            yield from self.area_rows(tags)
