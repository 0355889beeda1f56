import h3
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Geod

from tests.support.files import TRUE, lonlat
from urbangrid.errors import InputError
from urbangrid.geodesy import LONLAT, lonlat_box, project
from urbangrid.grid import Grid, Hexagons, Squares, Zones


def test_squares_lie_on_multiples_of_their_size():
    grid = Grid(lonlat(shapely.box(500, 250, 1750, 750)), Squares(1000))
    assert grid.ids == ["32633-1000-500-6650", "32633-1000-501-6650"]
    assert grid.inside_share == pytest.approx([0.25, 0.375], rel=1e-3)
    assert grid.area_km2 == pytest.approx([TRUE**2] * 2)


def test_longitude_comes_first():
    assert project(shapely.Point(15, 0), LONLAT, "EPSG:32633").coords[0] == pytest.approx((500_000, 0))


@given(st.floats(-180, 179.99), st.floats(-75, 75), st.sampled_from([Squares(700), Hexagons(8)]))
def test_cells_cover_the_boundary_anywhere_on_earth(lon, lat, layout):
    boundary = shapely.Point(lon, lat).buffer(0.02)
    grid = Grid(boundary, layout)
    true_km2 = abs(Geod(ellps="WGS84").geometry_area_perimeter(boundary)[0]) / 1e6
    assert (grid.area_km2 * grid.inside_share).sum() == pytest.approx(true_km2, rel=1e-3)
    assert len(set(grid.ids)) == len(grid)


def test_parts_on_both_sides_of_the_antimeridian_are_one_city():
    parts = shapely.MultiPolygon(
        [shapely.box(179.9, -16.9, 180, -16.8), shapely.box(-180, -16.9, -179.9, -16.8)]
    )
    grid = Grid(parts)
    assert grid.crs in ("EPSG:32760", "EPSG:32701")
    assert grid.ids == Grid(lonlat_box(179.9, -16.9, -179.9, -16.8)).ids
    assert len(grid) < 200
    assert len(grid.boxes()) == 2


def test_hexagons_carry_their_h3_index():
    grid = Grid(shapely.box(7.41, 43.73, 7.411, 43.731), Hexagons(6))
    assert h3.latlng_to_cell(43.7305, 7.4105, 6) in grid.ids


def test_areas_are_true_even_in_web_mercator():
    grid = Grid(shapely.box(15, 60, 15.01, 60.005), Squares(1000), "EPSG:3857")
    assert grid.area_km2.mean() == pytest.approx(0.25, rel=0.01)


def test_zones_may_overlap_and_those_of_other_cities_are_left_out():
    shapes = [
        lonlat(shapely.box(0, 0, 600, 600)),
        lonlat(shapely.box(400, 0, 900, 600)),
        shapely.box(-75, 0, -74, 1),
    ]
    grid = Grid(lonlat(shapely.box(0, 0, 900, 600)), Zones(["a", "b", "far"], np.array(shapes)))
    assert grid.ids == ["a", "b"]
    assert grid.overlaps


def test_a_bow_tie_boundary_keeps_both_halves():
    grid = Grid(lonlat(shapely.Polygon([(0, 0), (2000, 1000), (2000, 0), (0, 1000)])), Squares(1000))
    assert grid.inside_share.sum() == pytest.approx(1, rel=1e-2)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Grid(shapely.box(0, 40, 10, 50), Squares(10)).ids, "past the limit of 2,000,000"),
        (lambda: Grid(shapely.box(0, 40, 10, 50), Hexagons(13)).ids, "past the limit of 2,000,000"),
        (lambda: Grid(shapely.box(-170, -60, 5, 70)), "past the limit of 40°"),
        (lambda: Grid(shapely.box(0, 0, 1, 1), crs="EPSG:4326"), "must be projected"),
        (lambda: lonlat_box(37.7, -122.5, 37.8, -122.3), "swapped"),
        (lambda: lonlat_box(7.44, 43.72, 7.41, 43.75), "the order is west, south, east, north"),
    ],
)
def test_impossible_grids_are_refused(make, cause):
    with pytest.raises(InputError, match=cause):
        make()
