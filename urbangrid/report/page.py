"""Put the page together. All data travels as base64, so no text of a user's is ever parsed as HTML."""

import base64
import gzip
import hashlib
import json
import re
from dataclasses import dataclass
from importlib import resources
from string import Template

import pyarrow as pa

from urbangrid.analysis.published import Published
from urbangrid.errors import InputError
from urbangrid.report.city_data import city_data, map_size
from urbangrid.report.overview import overview

REPORT_FILE = "report/index.html"
VERSION = "1"
MAX_CELLS = 250_000
MAX_VALUES = 40_000_000

_SCRIPTS = ("dom", "data", "charts", "scales", "cell-layer", "cell-panel", "map-tab", "tabs", "main")


@dataclass(frozen=True)
class Basemap:
    url: str
    credit: str

    def __post_init__(self) -> None:
        has_host = re.match(r"https?://[\w.-]+(:\d+)?/", self.url)
        if not has_host or set(re.findall(r"{(.*?)}", self.url)) != {"z", "x", "y"}:
            raise InputError("a basemap is a URL such as https://tiles.example.org/{z}/{x}/{y}.png")

    @property
    def origin(self) -> str:
        return "/".join(self.url.split("/")[:3])


@dataclass(frozen=True)
class Page:
    html: bytes
    warnings: list[str]
    """For each city that is too large for the map. The other tabs still have it."""


def render(published: Published, summaries: pa.Table, basemap: Basemap | None = None) -> Page:
    images = f"'self' file: data: {basemap.origin if basemap else ''}"
    blocks, unmapped, room = {}, {}, MAX_VALUES
    for number, city in enumerate(published.cities):
        cells, values = map_size(published, city)
        if cells > MAX_CELLS:
            unmapped[city] = (
                f"its {cells:,} cells are past the map's limit of {MAX_CELLS:,}; export it instead"
            )
        elif values > room:
            unmapped[city] = (
                f"the page is at its limit of {MAX_VALUES:,} values; narrow it with --city or --year"
            )
        else:
            room -= values
            blocks[f"city-{number}"] = _block(*city_data(published, city))
    about = overview(published, summaries) | {"unmapped": unmapped, "basemap": basemap and vars(basemap)}
    blocks["overview"] = _block(about, b"")
    scripts = [
        f"/*\n{_text('vendor/leaflet/LICENSE')}*/\n{_text('vendor/leaflet/leaflet.js').rpartition('//#')[0]}",
        '"use strict";\n' + "\n".join(_text(f"static/{name}.js") for name in _SCRIPTS),
    ]
    hashes = " ".join(f"'sha256-{_base64(hashlib.sha256(script.encode()).digest())}'" for script in scripts)
    html = Template(_text("static/index.html")).substitute(
        policy=f"default-src 'none'; script-src {hashes}; style-src 'unsafe-inline'; img-src {images}",
        styles=_text("vendor/leaflet/leaflet.css") + _text("static/report.css"),
        data="\n".join(
            f'<script type="text/plain" id="{name}">{text}</script>' for name, text in blocks.items()
        ),
        scripts="\n".join(f"<script>{script}</script>" for script in scripts),
    )
    return Page(html.encode(), [f"{city} is not on the map: {why}" for city, why in unmapped.items()])


def _block(about: object, arrays: bytes) -> str:
    """JSON's length, the JSON, then arrays of four-byte numbers, aligned; all gzipped."""
    text = json.dumps(about, allow_nan=False, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 4)
    return _base64(gzip.compress(len(text).to_bytes(4, "little") + text + arrays, compresslevel=5, mtime=0))


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _text(name: str) -> str:
    return resources.files("urbangrid.report").joinpath(name).read_text("utf-8")
