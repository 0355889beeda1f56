"""Urban Atlas land use, in each edition's formats and column spellings."""

import re
from collections.abc import Sequence
from pathlib import Path

import geopandas as gpd
import pandas as pd

from sources.readers.vector import Layer, list_layers
from urbangrid.errors import InputError, MissesCityError
from urbangrid.grid import Grid
from urbangrid.indicators.land_use import CLASS_NAMES
from urbangrid.provenance import Gap, Status

_NO_DATA = ("91000", "92000")
# The 2021 edition splits green urban areas by access.
_MERGED = dict.fromkeys(("14110", "14120", "14130"), "14100")


def read_urban_atlas(
    files: Sequence[Path], year: int, grid: Grid, layer: str | None = None
) -> gpd.GeoDataFrame:
    """Polygons with a `code`. Raises `Gap` if the files are of another edition than `year`."""
    tables, editions = [], set()
    for file in files:
        found = [(source, _code_columns(source, year)) for source in list_layers(file, layer)]
        if not any(columns for _, columns in found):
            raise InputError("it has no Urban Atlas code column, such as code_2018")
        editions |= {edition for _, columns in found for edition in columns}
        # A change layer has two editions' columns but only the changed polygons, so a full layer is better.
        usable = [(source, columns) for source, columns in found if year in columns]
        for source, columns in [pair for pair in usable if len(pair[1]) == 1] or usable:
            tables.append(source.read([columns[year]], grid.boxes()).rename(columns={columns[year]: "code"}))
    if not tables:
        held = ", ".join(map(str, sorted(editions)))
        raise Gap(Status.NOT_COVERED, f"the file is the Urban Atlas edition of {held}")
    table = pd.concat(tables, ignore_index=True).dropna(subset="code")
    table["code"] = table["code"].astype(str).str.strip().str.removesuffix(".0").replace(_MERGED)
    table = table[~table["code"].isin(_NO_DATA)]
    if strange := sorted(set(table["code"]) - set(CLASS_NAMES)):
        raise InputError(f"{strange[0]!r} is not an Urban Atlas code")
    if not len(grid.tree.query(grid.project(table.geometry.to_numpy()))[0]):
        raise MissesCityError
    # Overlapping downloads of one edition repeat polygons.
    return table[~table.geometry.to_wkb().duplicated()] if len(tables) > 1 else table


def _code_columns(layer: Layer, year: int) -> dict[int, str]:
    """The code columns by edition: `code_2018`, `CODE2012`, or a bare `CODE` dated by the layer's name."""
    columns = {}
    for column in layer.columns:
        if match := re.fullmatch(r"code[_ ]?(\d{4}|\d\d)?", column, re.IGNORECASE):
            named = re.search(r"(?:UA|_S)(20\d\d)", layer.name, re.IGNORECASE)
            edition = int(match[1] or (named[1] if named else year))
            columns[edition if edition > 99 else 2000 + edition] = column
    return columns
