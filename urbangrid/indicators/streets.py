"""Road and path lengths."""

import geopandas as gpd

from urbangrid.geodesy import Floats
from urbangrid.grid import Grid
from urbangrid.indicators.overlay import length_in_cells, length_in_outline


def street_length_km(grid: Grid, streets: gpd.GeoDataFrame) -> tuple[Floats, float]:
    """Kilometres in each cell, and in the grid as a whole. Each way counts once, whatever its direction."""
    lines = grid.project(streets.geometry.to_numpy())
    return length_in_cells(grid, lines) / 1000, length_in_outline(grid, lines) / 1000
