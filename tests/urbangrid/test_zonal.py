import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from tests.support.files import UTM, X, Y, lonlat
from urbangrid.grid import Grid, Hexagons, Squares
from urbangrid.indicators import zonal
from urbangrid.raster import Pixels


def test_no_value_is_lost_along_the_seams_of_blocks(monkeypatch):
    monkeypatch.setattr(zonal, "BLOCK_PIXELS", 7)
    grid = Grid(lonlat(shapely.box(1, 1, 3999, 3999)), Squares(200))
    ones = Pixels(np.ones((40, 40)), (X, Y, X + 4000, Y + 4000), UTM)
    assert zonal.zonal_stats(grid.lonlat, [ones]).sum == pytest.approx(np.full(400, 4))


@given(
    st.integers(0, 999), st.sampled_from([Squares(333), Squares(1280), Hexagons(8)]), st.floats(0.0005, 0.004)
)
def test_a_grid_that_covers_a_raster_conserves_its_total(seed, layout, pixel):
    values = np.random.default_rng(seed).random((6, 9))
    bounds = (15.0, 60.0, 15 + 9 * pixel, 60 + 6 * pixel)
    grid = Grid(shapely.box(*bounds), layout)
    sums = zonal.zonal_stats(grid.lonlat, [Pixels(values, bounds, "EPSG:4326")]).sum
    assert np.nansum(sums) == pytest.approx(values.sum(), rel=1e-4)
