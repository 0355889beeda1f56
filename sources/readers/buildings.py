"""Building footprints from a vector file, such as 3D-GloBFP's or Overture's."""

from collections.abc import Sequence
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd

from sources.readers.vector import Layer, list_layers, only_layer
from urbangrid.config.source_specs import BuildingsSpec
from urbangrid.errors import InputError, MissesCityError, unknown
from urbangrid.grid import Grid
from urbangrid.indicators.osm_tags import MAX_HEIGHT_M, METRES_PER_LEVEL


def read_buildings(files: Sequence[Path], grid: Grid, spec: BuildingsSpec) -> gpd.GeoDataFrame:
    """Footprints with `height_m`: the height column, else 3 m a floor, else NaN."""
    tables = []
    for file in files:
        layers = list_layers(file, spec.layer)
        # The members of a zip are tiles; several layers in one file are a choice.
        for path in dict.fromkeys(layer.path for layer in layers):
            tables.append(_read(only_layer([layer for layer in layers if layer.path == path]), grid, spec))  # noqa: PERF401
    table = pd.concat(tables, ignore_index=True)
    if not len(grid.tree.query(grid.project(table.geometry.to_numpy()))[0]):
        raise MissesCityError
    return table[~table.geometry.to_wkb().duplicated()] if len(tables) > 1 else table


def _read(layer: Layer, grid: Grid, spec: BuildingsSpec) -> gpd.GeoDataFrame:
    height = layer.column(spec.height) if spec.height else layer.column("height", "height_m")
    if spec.height and height is None:
        raise InputError(unknown("column", spec.height, layer.columns))
    floors = layer.column("num_floors", "building:levels", "levels")
    metres_per_unit = {column: unit for column, unit in ((height, 1.0), (floors, METRES_PER_LEVEL)) if column}
    table = layer.read(list(metres_per_unit), grid.boxes())
    heights = pd.Series(np.nan, table.index)
    for column, unit in metres_per_unit.items():
        metres = pd.to_numeric(table[column], errors="coerce").astype(float) * unit
        heights = heights.fillna(metres.where((metres > 0) & (metres <= MAX_HEIGHT_M)))
    return table[["geometry"]].assign(height_m=heights)
