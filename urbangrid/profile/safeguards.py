"""Keep the target, and other people's instructions, out of what an agent is shown."""

import re

from urbangrid.catalog import Indicator
from urbangrid.config import Project
from urbangrid.indicators.osm import LAYERS_OF_COLUMN

_WORDS_OF_SOURCE = {
    "population": r"populat|populous|inhabitant|resident|people|census|household",
    "co2": r"co2|co₂|carbon|emission|emit|greenhouse",
    "gdp": r"gdp|gross \w+ product|economic output|per capita",
    "nightlight": r"radiance|night.?(?:time.)?light",
}
_SENTENCE_END = re.compile(r"(?<=[.!?])(?=\s)")
_FIGURE = re.compile(r"(?<![^\W\d])(?<!\d)\d+(?:[.,\u00a0\u202f ]\d+)*")
_NO_TAGS = str.maketrans("<>", "\u2039\u203a")


def withheld(target: Indicator, project: Project) -> frozenset[str]:
    """The modalities and tools that are made from the same data as the target."""
    own_file = project.spec(target.source).path
    reveals = {
        "nightlight": target.source == "nightlight"
        or (own_file is not None and own_file == project.spec("nightlight").path),
        "buildings": target.source == "buildings",
        "text": target.source == "land_use",
        "poi": "places" in LAYERS_OF_COLUMN.get(target.column, ()),
    }
    return frozenset(name for name, does in reveals.items() if does)


def as_data(text: str, target: Indicator | None = None) -> str:
    """Outside text that cannot open or close a chat template's tag.

    In a sentence that speaks of the `target`, figures are blanked. Only English words are recognised.
    """
    text = "".join(c for c in text.translate(_NO_TAGS) if c.isprintable() or c.isspace())
    if target is None:
        return text
    words = re.compile(_WORDS_OF_SOURCE.get(target.source, re.escape(target.title)), re.IGNORECASE)
    return "".join(
        _FIGURE.sub("[figure]", sentence) if words.search(sentence) else sentence
        for sentence in _SENTENCE_END.split(text)
    )
