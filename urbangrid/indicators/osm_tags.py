"""What OpenStreetMap's tags mean for the indicators."""

import re
from typing import Any, Protocol


class Tags(Protocol):
    def get(self, key: str, default: str, /) -> Any: ...


_MAJOR = ("motorway", "trunk", "primary", "secondary", "tertiary")
ROADS = frozenset(
    (*_MAJOR, *(f"{kind}_link" for kind in _MAJOR), "unclassified", "residential", "living_street", "service")
)
PATHS = frozenset(("pedestrian", "footway", "path", "cycleway", "steps", "track", "bridleway"))
NOT_WALKABLE = frozenset(("motorway", "motorway_link", "trunk", "trunk_link"))


def _as_named(values: str) -> dict[str, str]:
    return {value: value for value in values.split()}


PLACE_CATEGORIES = {
    "amenity": _as_named(
        "restaurant fast_food cafe bar pub car_rental car_wash cinema theatre nightclub casino"
    ),
    "shop": _as_named(
        "supermarket convenience mall clothes shoes electronics bakery butcher florist hairdresser laundry "
        "repair photo"
    )
    | {
        "jewelry": "jeweller",
        "books": "bookshop",
        "beauty": "beauty_shop",
        "dry_cleaning": "laundry",
        "car_repair": "repair",
        "travel_agency": "travel_agent",
    },
    "tourism": _as_named("hotel motel hostel camp_site museum gallery") | {"guest_house": "guesthouse"},
    "leisure": _as_named("sports_centre fitness_centre"),
}

# An area takes the Urban Atlas code of the first rule that it matches.
LAND_USE_RULES = (
    ("11000", "landuse", "residential"),
    ("12100", "landuse", "commercial retail industrial education institutional military religious"),
    ("12100", "amenity", "school university college hospital"),
    ("12230", "landuse", "railway"),
    ("12300", "landuse", "port"),
    ("12400", "aeroway", "aerodrome"),
    ("13100", "landuse", "quarry landfill"),
    ("13300", "landuse", "construction"),
    ("13400", "landuse", "brownfield greenfield"),
    ("14100", "leisure", "park garden"),
    ("14100", "landuse", "grass village_green cemetery"),
    ("14200", "leisure", "sports_centre pitch stadium golf_course playground"),
    ("14200", "landuse", "recreation_ground allotments"),
    ("21000", "landuse", "farmland"),
    ("22000", "landuse", "orchard vineyard"),
    ("23000", "landuse", "meadow"),
    ("31000", "landuse", "forest"),
    ("31000", "natural", "wood"),
    ("32000", "natural", "scrub heath grassland"),
    ("33000", "natural", "bare_rock scree sand beach glacier"),
    ("40000", "natural", "wetland"),
    ("50000", "natural", "water"),
    ("50000", "landuse", "reservoir basin"),
)
LAND_USE_CODES = {(key, value): code for code, key, values in LAND_USE_RULES for value in values.split()}
_LAND_USE_KEYS = sorted({key for key, _ in LAND_USE_CODES})

METRES_PER_LEVEL = 3.0
MAX_HEIGHT_M = 1000
_METRES = re.compile(r"(\d+(?:[.,]\d+)?|\.\d+)\s*(?:m|met(?:er|re)s?)?")
_FEET = re.compile(r"(\d+(?:\.\d+)?)\s*(?:'|ft|feet)\s*(?:(\d+(?:\.\d+)?)\s*\")?")


def place_categories(tags: Tags) -> list[str]:
    found = {
        categories.get(value.strip())
        for key, categories in PLACE_CATEGORIES.items()
        if (values := tags.get(key, ""))
        for value in values.split(";")
    }
    return sorted(filter(None, found))


def land_use_code(tags: Tags) -> str | None:
    # The rules are in the order of their codes, so the first match is the lowest.
    return min(
        filter(None, (LAND_USE_CODES.get((key, tags.get(key, ""))) for key in _LAND_USE_KEYS)), default=None
    )


def is_building(tags: Tags) -> bool:
    return tags.get("building", "no") != "no"


def building_height_m(tags: Tags) -> float | None:
    """`height`, else 3 m a level. A value that is no plausible number counts as absent."""
    height, levels = tags.get("height", "").strip(), tags.get("building:levels", "").strip()
    candidates = []
    if metres := _METRES.fullmatch(height):
        candidates.append(float(metres[1].replace(",", ".")))
    elif feet := _FEET.fullmatch(height):
        candidates.append(float(feet[1]) * 0.3048 + float(feet[2] or 0) * 0.0254)
    if count := _METRES.fullmatch(levels):
        candidates.append(float(count[1].replace(",", ".")) * METRES_PER_LEVEL)
    return next((value for value in candidates if 0 < value <= MAX_HEIGHT_M), None)
