"""Chips and NDVI from the user's own GeoTIFFs."""

from datetime import date

import numpy as np
import pytest
from rasterio import Affine
from rasterio.warp import reproject

from tests.support.imagery import (
    EAST_CELL,
    SOUTH,
    UTM,
    WEST,
    WEST_CELL,
    build_images,
    flat,
    pixels,
    town,
    write_scene,
)
from tests.support.projects import indicators, provenance, publish
from urbangrid.errors import InputError
from urbangrid.provenance import Status

SENTINEL = {"path": "s.tif", "bands": [1, 2, 3, 4, 5], "scale": 0.0001}


def marked():
    """Black, with a white square from 160 to 320 m east and from 320 to 480 m north of the town's corner."""
    scene = flat(1, 1, 1)
    scene[:, 48:64, 48:64] = 255
    return scene


def white_box(chip):
    rows, columns = np.nonzero(chip[..., 0] > 128)
    return columns.min(), rows.min(), columns.max() + 1, rows.max() + 1


def test_a_chip_lies_exactly_over_its_cell(tmp_path):
    write_scene(tmp_path / "s_2020-07-15.tif", marked(), "uint8")
    config = town(tmp_path, satellite="s_2020-07-15.tif")
    record, (west, east) = build_images(config, "satellite")
    assert (record.status, west.cell_id, east.cell_id) == (Status.OK, WEST_CELL, EAST_CELL)
    assert pixels(config, west).shape == (256, 256, 3)
    assert white_box(pixels(config, west)) == (64, 64, 128, 128)
    assert pixels(config, east).max() < 5
    assert (west.capture_date, west.cloud_share, west.nodata_share) == (date(2020, 7, 15), None, 0)


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857", "EPSG:32633"])
def test_a_scene_in_another_crs_gives_the_same_chip(tmp_path, crs):
    fine = marked().repeat(5, 1).repeat(5, 2).astype("uint8")
    source = {"src_crs": UTM, "src_transform": Affine(2, 0, WEST - 320, 0, -2, SOUTH + 960)}
    warped, transform = reproject(fine, dst_crs=crs, **source)
    write_scene(tmp_path / "s.tif", warped, "uint8", crs=crs, transform=transform)
    config = town(tmp_path, satellite="s.tif")
    chip = pixels(config, build_images(config, "satellite")[1][0])
    assert white_box(chip) == pytest.approx((64, 64, 128, 128), abs=1)


def test_tiles_are_joined_and_a_missing_part_is_black_and_measured(tmp_path):
    write_scene(tmp_path / "a.tif", flat(200, 0, 0, shape=(128, 48)), "uint8")
    write_scene(tmp_path / "b.tif", flat(0, 0, 200, shape=(128, 32)), "uint8", west=WEST + 160)
    config = town(tmp_path, satellite="*.tif")
    record, [chip] = build_images(config, "satellite")
    assert pixels(config, chip)[128, [60, 68, 188, 196]] == pytest.approx(
        np.array([[200, 0, 0], [0, 0, 200], [0, 0, 200], [0, 0, 0]]), abs=6
    )
    assert chip.nodata_share == 0.25
    assert (record.status, record.reason) == (Status.PARTIAL, "1 of 2 cells lie beyond the source")


def test_the_stretch_does_not_follow_the_scene(tmp_path):
    colours = []
    for neighbour in (200, 9000):
        scene = flat(1000, 1000, 1000)
        scene[:, :, 100:] = neighbour
        write_scene(tmp_path / "s.tif", scene)
        config = town(tmp_path, satellite={"path": "s.tif", "scale": 0.0001, "size": 32})
        colours.append(pixels(config, build_images(config, "satellite")[1][0])[16, 16, 0])
    assert colours == [round(255 * (0.1 / 0.4) ** (1 / 1.8))] * 2


def test_ground_outside_a_hexagon_is_black(tmp_path):
    write_scene(tmp_path / "s.tif", flat(200, 200, 200), "uint8")
    config = town(tmp_path, satellite={"path": "s.tif", "size": 64}, grid={"h3": 9})
    entry = next(entry for entry in build_images(config, "satellite")[1] if not entry.nodata_share)
    chip = pixels(config, entry)[..., 0]
    assert (chip[32, 32], chip[0, 0] < 9) == (200, True)
    assert (chip > 100).mean() == pytest.approx(0.68, abs=0.07)


def test_ndvi_is_the_mean_of_pixels_without_the_masked_classes(tmp_path):
    scene = flat(1000, 0, 0, 3000, 4)
    scene[3, :, 32:48] = 1000  # a quarter of the west cell has NDVI 0
    for row, code in enumerate((0, 1, 3, 8, 9, 10, 11)):
        scene[:, 32 + row, :] = np.array([9000, 0, 0, 10, code])[:, None]
    scene[4, :, 96:] = 9
    write_scene(tmp_path / "s.tif", scene)
    config = town(tmp_path, satellite=SENTINEL, ndvi="satellite", indicators=["ndvi"])
    output = publish(config)
    assert indicators(output)["ndvi"].tolist() == pytest.approx([0.375, np.nan], nan_ok=True, abs=1e-4)
    assert provenance(output).loc[("town", 2020, "ndvi"), "reason"] == "1 of 2 cells have no clear pixel"
    assert [chip.cloud_share for chip in build_images(config, "satellite")[1]] == [7 / 64, 1]


@pytest.mark.parametrize(
    ("scene", "sources", "message"),
    [
        ({"bands": flat(1, 1, 1)}, {"satellite": "s.tif"}, "set 'scale'"),
        ({"bands": flat(1), "dtype": "uint8"}, {"satellite": "s.tif"}, "so green is not band 2"),
        (
            {"bands": flat(1, 1, 1), "dtype": "uint8", "west": 0},
            {"satellite": "s.tif"},
            "s.tif: it misses the city",
        ),
        ({"bands": flat(1, 1, 1), "dtype": "uint8", "crs": None}, {"satellite": "s.tif"}, "no CRS"),
        ({"bands": flat(1)}, {"satellite": "waybak"}, "did you mean 'wayback'"),
    ],
)
def test_an_unusable_scene_is_named(tmp_path, scene, sources, message):
    write_scene(tmp_path / "s.tif", **scene)
    with pytest.raises(InputError, match=message):
        build_images(town(tmp_path, **sources), "satellite")


def test_ndvi_needs_the_infrared_band(tmp_path):
    write_scene(tmp_path / "s.tif", flat(1, 1, 1), "uint8")
    with pytest.raises(InputError, match="give 'nir'"):
        publish(town(tmp_path, satellite="s.tif", ndvi="satellite", indicators=["ndvi"]))
