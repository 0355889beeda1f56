"""Walking distances along the street network."""

from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import shapely
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from urbangrid import geodesy
from urbangrid.catalog import SEARCH_RADIUS_M
from urbangrid.geodesy import Floats, Geometries, Indices
from urbangrid.grid import Grid


@dataclass
class _Entries:
    """Where points step onto the network."""

    segment: Indices
    along: Floats
    """Metres from the segment's start."""
    leg: Floats
    """Metres from the point to the segment."""


class WalkingNetwork:
    """Lon/lat streets, joined where they share a vertex and walkable in both directions.

    A walk joins the network at its nearest point, which need not be a vertex, and that leg counts.
    """

    def __init__(self, grid: Grid, streets: Geometries) -> None:
        self._grid = grid
        self._lines = shapely.get_parts(grid.project(streets))
        self._tree = shapely.STRtree(self._lines)
        # Segment i runs from vertex i to vertex i + 1; one that ends a line is never used.
        self._xy, line = shapely.get_coordinates(self._lines, return_index=True)
        self._first_vertex = np.searchsorted(line, np.arange(len(self._lines) + 1))
        self._is_segment = line[1:] == line[:-1]
        self._metres = np.linalg.norm(np.diff(geodesy.geocentric(self._xy, grid.crs), axis=0), axis=1)
        self._node = np.unique(self._xy.view(complex).ravel(), return_inverse=True)[1]

    def distance_km(self, places: gpd.GeoDataFrame) -> Floats:
        """From each cell's centre to the place that is nearest on foot; NaN if none is within 10 km."""
        if places.empty or not len(self._lines):
            return np.full(len(self._grid), np.nan)
        goals = self._enter(self._grid.project(places.geometry.to_numpy()))
        starts = self._enter(self._grid.centres)
        # Each entry point becomes a node that splits its segment; all goals hang on one more node.
        first_entry = int(self._node.max()) + 1
        goal_nodes = first_entry + np.arange(len(goals.segment))
        start_nodes = goal_nodes[-1] + 1 + np.arange(len(starts.segment))
        source = start_nodes[-1] + 1
        segments = np.flatnonzero(self._is_segment)
        segment = np.concatenate([segments, goals.segment, starts.segment, segments])
        along = np.concatenate([np.zeros(len(segments)), goals.along, starts.along, self._metres[segments]])
        node = np.concatenate([self._node[segments], goal_nodes, start_nodes, self._node[segments + 1]])
        order = np.lexsort((along, segment))
        joined = np.flatnonzero(np.diff(segment[order]) == 0)
        tail = np.concatenate([node[order][joined], np.full(len(goal_nodes), source)])
        head = np.concatenate([node[order][joined + 1], goal_nodes])
        metres = np.concatenate([np.diff(along[order])[joined], goals.leg])
        # A sparse matrix would add up the lengths of two ways drawn over the same nodes.
        once = np.unique(tail * (source + 1) + head, return_index=True)[1]
        graph = csr_array((metres[once], (tail[once], head[once])), shape=(source + 1, source + 1))
        walk = (
            dijkstra(graph, directed=False, indices=source, limit=SEARCH_RADIUS_M)[start_nodes] + starts.leg
        )
        return np.where(walk <= SEARCH_RADIUS_M, walk / 1000, np.nan)

    def _enter(self, points: Geometries) -> _Entries:
        line = self._tree.query_nearest(points, all_matches=False)[1]
        counts = np.diff(self._first_vertex)[line] - 1
        point = np.repeat(np.arange(len(points)), counts)
        offsets = np.cumsum(counts) - counts
        segment = self._first_vertex[line][point] + np.arange(len(point)) - offsets[point]
        xy = shapely.get_coordinates(points)
        start, step = self._xy[segment], self._xy[segment + 1] - self._xy[segment]
        share = (((xy[point] - start) * step).sum(axis=1) / (step**2).sum(axis=1).clip(min=1e-12)).clip(0, 1)
        foot = start + share[:, None] * step
        best = np.lexsort((np.linalg.norm(foot - xy[point], axis=1), point))[offsets]
        crs = self._grid.crs
        leg = np.linalg.norm(geodesy.geocentric(foot[best], crs) - geodesy.geocentric(xy, crs), axis=1)
        return _Entries(segment[best], share[best] * self._metres[segment[best]], leg)
