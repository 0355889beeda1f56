"""A STAC catalogue on loopback, of real catalogues' items and real COGs."""

import copy
import json

import pytest
import rasterio
import shapely

from tests.support.imagery import UTM, flat, town, write_scene
from tests.support.server import Reply
from urbangrid.geodesy import LONLAT, project

NAMED = ("red", "green", "blue", "nir", "scl")
TEMPLATES = {
    "planetary": ("planetary_computer_sentinel-2-l2a_4items.json", ("B04", "B03", "B02", "B08", "SCL")),
    "landsat": (
        "planetary_computer_landsat-c2-l2_4items.json",
        ("red", "green", "blue", "nir08", "qa_pixel"),
    ),
    "c1": ("earth_search_v1_sentinel-2-c1-l2a_10items.json", NAMED),
    "old": ("earth_search_v1_search_reply_2023-10-08.json", NAMED),
}
TOKEN = "sig=token-of-the-day"


class Catalogue:
    """Lists one item a page. Planetary Computer's files need its token."""

    def __init__(self, server, folder, reference):
        self.server, self.folder, self.reference, self.items = server, folder, reference, []
        server.stand_in_for("planetary_computer", "earth_search")
        server.route("*/search", self.search)
        server.route("/planetary_computer/api/sas/v1/token/*", {"token": TOKEN})

    def add(self, kind, day, bands, properties=(), **place):
        name, assets = TEMPLATES[kind]
        listing = json.loads((self.reference / "data/stac" / name).read_text())
        item = copy.deepcopy((listing["features"] if isinstance(listing, dict) else listing)[0])
        item |= {
            "id": f"scene-{len(self.items)}",
            "links": [],
            "assets": {a: item["assets"][a] for a in assets},
        }
        for asset, band in zip(assets, bands, strict=True):
            coarse = asset.lower() == "scl"
            options = {"pixel": place.get("pixel", 10) * (1 + coarse), "driver": "COG", "blocksize": 256}
            values = band[None, ::2, ::2] if coarse else band[None]
            path = self.folder / f"{item['id']}-{asset}.tif"
            write_scene(path, values, "uint8" if coarse else "uint16", **place | options, nodata=0)
            with rasterio.open(path) as file:
                grid = {
                    "proj:shape": file.shape,
                    "proj:transform": file.transform[:6],
                    "proj:bbox": file.bounds,
                }
                outline = project(shapely.box(*file.bounds), UTM, LONLAT)
            signed = kind in ("planetary", "landsat")

            def serve(call, path=path, signed=signed):
                return Reply(status=403) if signed and "sig" not in call.query else path

            href = self.server.route(f"/{self.folder.name}/{path.name}", serve)
            item["assets"][asset] |= grid | {"href": href}
        item |= {"geometry": shapely.geometry.mapping(outline), "bbox": outline.bounds}
        usual = {"datetime": f"{day}T10:00:00Z", "proj:epsg": 32632, "eo:cloud_cover": 10}
        item["properties"] |= usual | dict(properties)
        self.items.append(item)

    def search(self, call):
        body = call.json
        first, last = body["datetime"].split("/")
        found = [
            item
            for item in self.items
            if item["collection"] in body["collections"]
            and first <= item["properties"]["datetime"] <= last
            and item["properties"]["eo:cloud_cover"] <= body["query"]["eo:cloud_cover"]["lte"]
            and shapely.box(*item["bbox"]).intersects(shapely.box(*body["bbox"]))
        ]
        page = body.get("page", 0)
        link = {
            "rel": "next",
            "method": "POST",
            "href": self.server.url + call.path,
            "body": body | {"page": page + 1},
        }
        return {
            "type": "FeatureCollection",
            "features": found[page : page + 1],
            "links": [link] * (page + 1 < len(found)),
        }


@pytest.fixture
def catalogue(server, tmp_path, reference):
    return Catalogue(server, tmp_path, reference)


def online(folder, year=2022, **satellite):
    return town(
        folder, year, offline=False, indicators=["ndvi"], ndvi="satellite", satellite={"size": 32} | satellite
    )


def baseline(number, **more):
    return {"s2:processing_baseline": number} | more


WITH_OFFSET, WITHOUT = flat(1500, 1500, 1500, 4000, 4), flat(500, 500, 500, 3000, 4)
