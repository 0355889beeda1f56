"""The parts of a city's edge cells that lie inside its boundary, and their values.

A cell's value cannot be scaled by its `inside_share`: all the people of a coastal cell live on its land. So
the sources are measured again on the clipped cells, and those values are kept beside the indicators.
"""

from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely

from urbangrid.catalog import Indicator
from urbangrid.geodesy import Box, Floats, Geometries, polygons_only
from urbangrid.grid import Grid, Zones
from urbangrid.hashing import digest
from urbangrid.measurement import Columns, Footer
from urbangrid.store import Store, partition_file

CLIPPED_FOLDER = "analysis/clipped"
VERSION = "1"
# Rounding leaves slivers where a zone's edge is the boundary.
WHOLLY_INSIDE = 1 - 1e-6
_OF_GROUND = ("road_density_km_km2", "building_coverage", "building_height_m")


def depends_on_extent(entry: Indicator) -> bool:
    """Distances are taken from a cell's centre, and mixes and image scores describe it as a whole."""
    return entry.additive or entry.stat is not None or entry.column in _OF_GROUND


class EdgeGrid(Grid):
    """The edge cells of a grid, clipped. It asks providers for the same area, which the cache then has."""

    def __init__(self, whole: Grid) -> None:
        edge = np.flatnonzero(whole.inside_share < WHOLLY_INSIDE)
        self._whole, self._edge = whole, edge
        self.boundary, self.crs = whole.boundary, whole.crs
        self.layout = Zones([whole.ids[index] for index in edge], whole.lonlat[edge])

    @cached_property
    def _table(self) -> tuple[list[str], Geometries, Floats]:
        pieces = shapely.intersection(self._whole.cells[self._edge], self.project_area(self.boundary))
        return [self._whole.ids[index] for index in self._edge], polygons_only(pieces), np.ones(len(pieces))

    @cached_property
    def lonlat_outline(self) -> shapely.Geometry:
        return self._whole.lonlat_outline

    def boxes(self, margin_m: float = 0) -> list[Box]:
        return self._whole.boxes(margin_m)


def read_clipped(store: Store, city: str, year: int, footer: Footer, sources: dict[str, str]) -> pd.DataFrame:
    """By cell id, the columns that were measured from the inputs that `footer` records."""
    name = partition_file(CLIPPED_FOLDER, city, year)
    if not store.read_footer(name):
        return pd.DataFrame()
    table = store.read_table(name)
    current = [
        column
        for column, source in sources.items()
        if table.schema.metadata.get(column.encode()) == _stamp(footer, column, source)
    ]
    return table.select(["cell_id", *current]).to_pandas().set_index("cell_id")


def clipped_table(ids: list[str], columns: Columns, footer: Footer, sources: dict[str, str]) -> pa.Table:
    arrays = {column: pa.array(values, pa.float64(), from_pandas=True) for column, values in columns.items()}
    stamps = {column: _stamp(footer, column, sources[column]) for column in columns}
    return pa.table({"cell_id": pa.array(ids, pa.string())} | arrays, metadata=stamps)


def clippable(footer: Footer, catalog: dict[str, Indicator]) -> dict[str, str]:
    """The source of each column that has data and depends on a cell's extent."""
    return {
        column: catalog[column].source
        for column, record in footer.records.items()
        if record.status.has_data and column in catalog and depends_on_extent(catalog[column])
    }


def _stamp(footer: Footer, column: str, source: str) -> bytes:
    return digest(VERSION, footer.grid, footer.recipes[source], footer.records[column].sha256).encode()
