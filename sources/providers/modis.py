"""MODIS 250 m NDVI from the Planetary Computer: the mean of midsummer's clear 16-day composites."""

import re
import zipfile
from collections import defaultdict
from datetime import date, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from sources.download import Client, Remote
from sources.download.cache import Slot
from sources.provider import Delivery, Request
from sources.providers.base import About, Need, RemoteProvider, boxes_of
from sources.providers.planetary_computer import CATALOGUE, signed_asset
from sources.providers.seasons import midsummer
from sources.providers.stac import search_items
from urbangrid.config import Project
from urbangrid.geodesy import Box
from urbangrid.provenance import Gap, Status

_COLLECTION = "modis-13Q1-061"
_FIRST_YEAR = 2001
# Terra or Aqua, the composite's first day, and the tile.
_ITEM_ID = re.compile(r"(M[OY]D)13Q1\.A(\d{4})(\d{3})\.(h\d\dv\d\d)")
_GOOD_OR_MARGINAL = (0, 1)
_LOWEST_VALID = -2000


class ModisNdvi(RemoteProvider):
    name = "modis"
    pool = "planetary_computer"
    about = About(
        "MODIS 13Q1 V061",
        f"{_FIRST_YEAR} on",
        "world",
        "NASA open data (no restrictions)",
        "NASA EOSDIS LP DAAC, doi:10.5067/MODIS/MOD13Q1.061",
    )

    def series(self, request: Request) -> str:
        if request.year < _FIRST_YEAR:
            raise Gap(Status.NOT_COVERED, f"MODIS' first whole year is {_FIRST_YEAR}")
        return self.about.title

    def needs(self, request: Request) -> list[Need]:
        url = _collection(request.project).url
        return [Need(url, _slot(request, box).entry() is not None) for box in boxes_of(request)]

    def probes(self, project: Project) -> list[Remote]:
        return [_collection(project)]

    def download(self, request: Request) -> Delivery:
        collection = _collection(request.project)
        entries = [
            collection.client.derive(
                _slot(request, box), collection.url, "ndvi.zip", partial(_write, request, box)
            )
            for box in boxes_of(request)
        ]
        return self.delivery(request, entries, data_date=f"{midsummer(request):%Y-%m}")


def _collection(project: Project) -> Remote:
    return Client(project, CATALOGUE).get(f"api/stac/v1/collections/{_COLLECTION}")


def _slot(request: Request, box: Box) -> Slot:
    return Client(request.project, CATALOGUE).slot(_COLLECTION, midsummer(request), box)


def _write(request: Request, box: Box, target: Path) -> None:
    """A GeoTIFF for each of MODIS' tiles, on its own pixels."""
    with zipfile.ZipFile(target, "w") as archive:
        for tile, items in sorted(_items_by_tile(request, box).items()):
            if content := _mean(request.project, items, box):
                # A ZipInfo carries a fixed date, so that the same data gives the same checksum.
                archive.writestr(zipfile.ZipInfo(f"{tile}.tif"), content)
        if not archive.namelist():
            raise Gap(Status.NOT_YET_PUBLISHED, "the catalogue has no composite of this summer here")


def _items_by_tile(request: Request, box: Box) -> dict[str, list[dict[str, Any]]]:
    """The composites that are centred in the month. Of one that was processed twice, the later."""
    start = midsummer(request)
    period = f"{start}T00:00:00Z/{start.replace(day=31)}T23:59:59Z"
    query = {"collections": [_COLLECTION], "bbox": list(box), "datetime": period, "limit": 100}
    found = search_items(Client(request.project, CATALOGUE), "api/stac/v1/search", query)
    by_tile: dict[str, dict[str, dict[str, Any]]] = defaultdict(dict)
    for item in sorted(found, key=lambda item: item["id"]):
        if match := _ITEM_ID.match(item["id"]):
            middle = date(int(match[2]), 1, 1) + timedelta(int(match[3]) + 7)
            if middle.replace(day=1) == start:
                by_tile[match[4]][match[0]] = item
    return {tile: list(items.values()) for tile, items in by_tile.items()}


def _mean(project: Project, items: list[dict[str, Any]], box: Box) -> bytes | None:
    import rasterio

    from sources.download.rasters import window_of

    composites = []
    for item in items:
        with signed_asset(project, item["assets"]["250m_16_days_NDVI"]["href"]).raster() as dataset:
            if (window := window_of(dataset, box)) is None:
                return None
            stored = dataset.read(1, window=window)
            place = {"crs": dataset.crs, "transform": dataset.window_transform(window)}
        with signed_asset(
            project, item["assets"]["250m_16_days_pixel_reliability"]["href"]
        ).raster() as dataset:
            clear = np.isin(dataset.read(1, window=window), _GOOD_OR_MARGINAL)
        composites.append(np.ma.masked_array(stored * 1e-4, ~clear | (stored < _LOWEST_VALID)))
    mean = np.ma.mean(np.ma.stack(composites), axis=0).filled(np.nan).astype("float32")
    shape = {"height": mean.shape[0], "width": mean.shape[1], "count": 1, "dtype": "float32"}
    with rasterio.MemoryFile() as file:
        with file.open(driver="GTiff", nodata=np.nan, compress="deflate", **shape, **place) as result:
            result.write(mean, 1)
        return file.read()
