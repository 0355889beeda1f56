"""Land use as a four-way choice, with the most similar classes as distractors."""

from collections.abc import Collection

from urbangrid.benchmark.task import LETTERS
from urbangrid.hashing import digest
from urbangrid.indicators.land_use import CLASS_NAMES
from urbangrid.indicators.osm_tags import LAND_USE_CODES

_OSM_CLASSES = frozenset(LAND_USE_CODES.values())
# Classes that hold others, which would be a second right answer beside them.
_UMBRELLAS = {"11000": ("11",), "20000": ("2", "32", "33", "4"), "30000": ("31",)}


def class_name(code: str) -> str:
    return CLASS_NAMES.get(code, f"Class {code}")


def vocabulary(present: Collection[str]) -> list[str]:
    """The classes that the map behind `present` could have given, so no option is absurd on its face."""
    if _OSM_CLASSES.issuperset(present):
        return sorted(_OSM_CLASSES)
    return sorted(CLASS_NAMES.keys() - _UMBRELLAS.keys() | set(present))


def options(answer: str, classes: list[str], seed: str, previous: str | None = None) -> list[str]:
    """Four codes in a seeded order. The `previous` class is among them, or its absence would tell."""
    chosen = {answer, previous or answer}
    for code in sorted(classes, key=lambda code: (-_likeness(code, answer), digest(seed, code))):
        if len(chosen) < len(LETTERS) and not (_holds(code, answer) or _holds(answer, code)):
            chosen.add(code)
    return sorted(chosen, key=lambda code: digest(seed, "order", code))


def _likeness(code: str, other: str) -> int:
    """Urban Atlas codes are a hierarchy: the more leading digits two share, the more alike they are."""
    return sum(code[:digits] == other[:digits] for digits in range(1, len(code)))


def _holds(umbrella: str, code: str) -> bool:
    return code.startswith(_UMBRELLAS.get(umbrella, ()))
