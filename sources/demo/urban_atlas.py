"""A synthetic town as editions of the Urban Atlas."""

from pathlib import Path
from typing import Any

import geopandas as gpd
import shapely

from sources.demo.town import BLOCK_M, Town

EDITIONS = (2018, 2021)


def write_urban_atlas(town: Town, folder: Path) -> dict[str, dict[str, Any]]:
    path = folder / "urban_atlas.gpkg"
    path.unlink(missing_ok=True)
    squares = [
        shapely.box(x, y, x + BLOCK_M, y + BLOCK_M) for x, y in (block.corner for block in town.blocks)
    ]
    for year in EDITIONS:
        # The Atlas tells residential land apart by density.
        codes = [
            block.code_in(year).replace("11000", "11100" if block.houses > 6 else "11220")
            for block in town.blocks
        ]
        table = gpd.GeoDataFrame({f"code_{year}": codes}, geometry=squares, crs=town.crs)
        table.to_crs("EPSG:3035").to_file(path, layer=f"XX001L1_SYNTHETIC_UA{year}")
    return {"land_use": {"path": path.name}}
