"""A synthetic town's imagery: a scene of reflectances and a few drawn street views for each year."""

import csv
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from PIL import Image, ImageDraw

from sources.demo.town import BLOCK_M, YEARS, Block, Town
from urbangrid.geodesy import LONLAT, transformer

_PIXEL_M = 10
_MARGIN_M = 640
_PHOTOS = 8
# Red, green and blue reflectance, times 10,000.
_GROUND = {
    "11000": (900, 1150, 700),
    "12100": (1600, 1550, 1450),
    "14100": (300, 750, 280),
    "14200": (550, 1200, 450),
    "21000": (1150, 1250, 550),
    "50000": (150, 400, 700),
}
_STREET, _HOME_ROOF, _FLAT_ROOF = (700, 700, 750), (2200, 1000, 700), (2900, 2900, 3000)


def write_imagery(town: Town, folder: Path) -> dict[str, dict[str, Any]]:
    for year in YEARS:
        _write_scene(town, year, folder / f"satellite_{year}.tif")
    _write_photos(town, folder / "street")
    return {
        "satellite": {"path": "satellite_{year}.tif", "scale": 0.0001, "size": 64},
        # Scores of drawings would mean nothing, and the demo runs no model.
        "street": {"path": "street", "outdoor_filter": "none", "perception": "none"},
    }


def _write_scene(town: Town, year: int, path: Path) -> None:
    reach = town.radius * BLOCK_M + _MARGIN_M
    side = 2 * reach // _PIXEL_M
    pixels = np.full((side, side, 3), _GROUND["21000"])

    def paint(west: float, south: float, east: float, north: float, colour: tuple[int, int, int]) -> None:
        left, right, top, bottom = (
            int(m // _PIXEL_M) for m in (reach + west, reach + east, reach - north, reach - south)
        )
        pixels[top:bottom, left:right] = colour

    for block in town.built_blocks(year):
        x, y = block.corner
        paint(x, y, x + BLOCK_M, y + BLOCK_M, _GROUND[block.code])
        for house in town.houses(block):
            paint(*house, _HOME_ROOF if block.code == "11000" else _FLAT_ROOF)
    for (x0, y0), (x1, y1) in town.streets(year):
        paint(x0 * BLOCK_M, y0 * BLOCK_M, x1 * BLOCK_M + 10, y1 * BLOCK_M + 10, _STREET)
    # Texture, so that no two fields give the same chip.
    coarse = np.random.default_rng([town.seed, year]).integers(-60, 60, (side // 4, side // 4, 1))
    pixels += coarse.repeat(4, 0).repeat(4, 1)
    transform = rasterio.Affine(_PIXEL_M, 0, -reach, 0, -_PIXEL_M, reach)
    with rasterio.open(
        path, "w", "GTiff", side, side, 3, town.crs, transform, "uint16", compress="lzw"
    ) as file:
        file.write(np.moveaxis(pixels, -1, 0).astype("uint16"))


def _write_photos(town: Town, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    random = np.random.default_rng(town.seed)
    spots = [town.blocks[index] for index in random.choice(len(town.blocks), _PHOTOS, replace=False)]
    with (folder / "positions.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["file", "lon", "lat", "date"])
        for number, block in enumerate(spots):
            lon, lat = transformer(town.crs, LONLAT).transform(block.corner[0] + BLOCK_M / 2, block.corner[1])
            for year in YEARS:
                name = f"{year}_{number:02}.jpg"
                _street_view(block, year, f"SYNTHETIC {town.seed}-{number} {year}").save(folder / name)
                table.writerow([name, f"{lon:.6f}", f"{lat:.6f}", f"{year}-07-01"])


def _street_view(block: Block, year: int, label: str) -> Image.Image:
    image = Image.new("RGB", (192, 144), "lightskyblue")
    draw = ImageDraw.Draw(image)
    code = block.code_in(year)
    draw.rectangle((0, 90, 192, 144), {"21000": "darkkhaki", "50000": "steelblue"}.get(code, "olivedrab"))
    for number in range(block.houses if block.built <= year else 0):
        left, top = 4 + 21 * number, 96 - 9 * min(block.levels, 8)
        draw.rectangle((left, top, left + 17, 96), "peru" if code == "11000" else "silver", "dimgray")
    for left in range(8, 192, 38) if code == "14100" else ():
        draw.ellipse((left, 58, left + 28, 94), "darkgreen")
    draw.rectangle((0, 116, 192, 144), "dimgray")
    draw.text((28, 3), label, "black")
    return image
