"""Commercial places: how many, how varied, and how far. A table of places has a point and a `category`."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from urbangrid.catalog import SEARCH_RADIUS_M
from urbangrid.geodesy import Floats, geocentric
from urbangrid.grid import Grid
from urbangrid.indicators.overlay import count_in_outline, entropy, locate, per_cell


def distinct_places(objects: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """Turn nodes and areas (`category`, `name`) into points, counting a place that is mapped as both once.

    An area that holds a node of its category is dropped, unless both have names and these differ.
    """
    geometry = objects.geometry.to_numpy()
    category, name = objects["category"].to_numpy(), objects["name"].fillna("").to_numpy()
    is_node = shapely.get_dimensions(geometry) == 0
    nodes, areas = np.flatnonzero(is_node), np.flatnonzero(~is_node)
    area, node = shapely.STRtree(geometry[nodes]).query(geometry[areas], predicate="intersects")
    area, node = areas[area], nodes[node]
    named_apart = (name[area] != "") & (name[node] != "") & (name[area] != name[node])
    repeats = area[(category[area] == category[node]) & ~named_apart]
    places = objects[["category", "name"]].set_geometry(shapely.centroid(geometry), crs=objects.crs)
    return places.drop(places.index[repeats]).reset_index(drop=True)


def place_count(grid: Grid, places: gpd.GeoDataFrame) -> tuple[Floats, float]:
    """Places in each cell, and in the grid as a whole."""
    points = grid.project(places.geometry.to_numpy())
    return per_cell(grid, locate(grid, points)[1]), count_in_outline(grid, points)


def economic_diversity(grid: Grid, places: gpd.GeoDataFrame) -> Floats:
    """-Σ p ln p over the categories of each cell's places; 0 where there is none."""
    place, cell = locate(grid, grid.project(places.geometry.to_numpy()))
    category, names = pd.factorize(places["category"], sort=True)
    occupied, row = np.unique(cell, return_inverse=True)
    counts = np.zeros((len(occupied), len(names)))
    np.add.at(counts, (row, category[place]), 1)
    diversity = np.zeros(len(grid))
    diversity[occupied] = entropy(counts).clip(max=np.log(max(len(names), 1)))
    return diversity


def distance_km(grid: Grid, places: gpd.GeoDataFrame) -> Floats:
    """Straight line from each cell's centre to the nearest place, in the city or not; NaN beyond 10 km."""
    if places.empty:
        return np.full(len(grid), np.nan)
    points = places.geometry.to_numpy()
    nearest = shapely.STRtree(grid.project(points)).query_nearest(grid.centres, all_matches=False)[1]
    centres = geocentric(shapely.get_coordinates(grid.centres), grid.crs)
    metres = np.linalg.norm(geocentric(shapely.get_coordinates(points[nearest])) - centres, axis=1)
    return np.where(metres <= SEARCH_RADIUS_M, metres / 1000, np.nan)
