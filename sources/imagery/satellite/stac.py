"""The default satellite source: a cloud-masked midsummer median, made once for each grid and year."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlencode

from sources.download import Client, Service
from sources.download.cache import Slot
from sources.download.client import OFFLINE_REASON
from sources.imagery.satellite import sensors
from sources.imagery.satellite.scenes import SceneProvider, satellite_spec
from sources.imagery.satellite.sensors import Sensor
from sources.provider import Plan, Request
from sources.providers.planetary_computer import CATALOGUE, signed_asset
from urbangrid import clock
from urbangrid.config import Project
from urbangrid.errors import InputError, ProviderError
from urbangrid.provenance import Gap, Origin, Status

if TYPE_CHECKING:
    from urbangrid.imagery.chips import Scene

EARTH_SEARCH = Service("earth_search", "https://earth-search.aws.element84.com/v1", interval=0.2)
_VERSION = 1
# Catalogues list a scene some days after it is taken.
_CATALOGUE_DELAY = timedelta(days=10)


@dataclass(frozen=True)
class Catalogue:
    service: Service
    search_path: str

    def signed(self, project: Project, href: str) -> str:
        if self.service is not CATALOGUE:
            return href
        token = signed_asset(project, href).secrets
        assert callable(token)
        return f"{href}?{urlencode(token(False))}"


_PLANETARY = Catalogue(CATALOGUE, "api/stac/v1/search")
_EARTH_SEARCH = Catalogue(EARTH_SEARCH, "search")


class Composite(SceneProvider):
    """The first of its collections that has scenes of the season is used."""

    def __init__(self, name: str, *collections: tuple[Catalogue, Sensor]) -> None:
        self.name, self._collections = name, collections

    def plan(self, request: Request) -> Plan:
        collections = self._of_year(request.year)
        if not collections:
            return Plan(
                Status.NOT_COVERED, f"Landsat's archive starts in {sensors.PLANETARY_LANDSAT.first_year}"
            )
        catalogue, sensor = collections[0]
        urls = (Client(request.project, catalogue.service).url(catalogue.search_path),)
        if self._slot(request).entry():
            return Plan(urls=urls, series=sensor.series, size=0)
        if clock.today() < (ready := _season(request)[1] + _CATALOGUE_DELAY):
            return Plan(Status.NOT_YET_PUBLISHED, f"the season's scenes are complete on {ready}", urls)
        if request.project.offline:
            return Plan(Status.OFFLINE, OFFLINE_REASON, urls, sensor.series)
        # Four bands of two bytes, compressed to about two thirds.
        pixels = request.grid.area_km2.sum() * 1e6 / sensor.pixel_m**2
        return Plan(
            urls=urls, series=sensor.series, size=int(pixels * satellite_spec(request).max_scenes * 5.5)
        )

    @contextmanager
    def open(self, request: Request) -> Iterator["Scene"]:
        from sources.imagery.satellite.composite import LAYOUT
        from sources.imagery.satellite.geotiff import GeoTiffScene, open_tiles

        client, spec = self._client(request), satellite_spec(request)
        entry = client.derive(
            self._slot(request), client.url(), "composite.tif", lambda f: self._make(request, f)
        )
        try:
            with open_tiles([entry.path], LAYOUT) as tiles:
                tags = tiles[0].tags
                days = tags["days"].split()
                origin = Origin(
                    series=spec.series or tags["series"],
                    uri=tags["uri"],
                    data_date=f"{days[0]}/{days[-1]}",
                    licence=tags["licence"],
                    attribution=tags["attribution"],
                )
                middle = date.fromisoformat(days[len(days) // 2])
                yield GeoTiffScene(tiles, origin, spec.redistributable is not False, middle)
        except InputError:
            entry.path.unlink(missing_ok=True)
            raise ProviderError("the cached composite was damaged; the next build makes it again") from None

    def _make(self, request: Request, target: Path) -> None:
        from sources.imagery.satellite.composite import write_composite
        from sources.imagery.satellite.search import search_scenes

        spec, months = satellite_spec(request), _months(request)
        for catalogue, sensor in self._of_year(request.year):
            client = Client(request.project, catalogue.service)
            url = client.url(catalogue.search_path)
            found = search_scenes(client, url, sensor, request.grid, _season(request), spec.max_cloud_pct)
            items = [item for item in found if item.datetime and item.datetime.month in months]
            if items and write_composite(
                request, catalogue, sensor, items, target, f"{url}#{sensor.collection}"
            ):
                return
        raise Gap(
            Status.NOT_COVERED,
            f"the season has no scene under {spec.max_cloud_pct:g}% cloud; set 'months' or 'max_cloud_pct'",
        )

    def _of_year(self, year: int) -> list[tuple[Catalogue, Sensor]]:
        return [(catalogue, sensor) for catalogue, sensor in self._collections if sensor.first_year <= year]

    def _client(self, request: Request) -> Client:
        return Client(request.project, self._collections[0][0].service)

    def _slot(self, request: Request) -> Slot:
        spec = satellite_spec(request)
        choices = [request.year, _months(request), spec.max_cloud_pct, spec.max_scenes]
        return self._client(request).slot("composite", _VERSION, self.name, request.grid.fingerprint, choices)


def _months(request: Request) -> list[int]:
    """December is left out of the southern summer, so that a year's image holds nothing of another year."""
    usual = [6, 7, 8] if request.grid.boundary.centroid.y >= 0 else [1, 2]
    return sorted(set(satellite_spec(request).months or usual))


def _season(request: Request) -> tuple[date, date]:
    months = _months(request)
    after = date(request.year + months[-1] // 12, months[-1] % 12 + 1, 1)
    return date(request.year, months[0], 1), after - timedelta(days=1)


_LANDSAT = (_PLANETARY, sensors.PLANETARY_LANDSAT)
COMPOSITES = (
    Composite("planetary_computer", (_PLANETARY, sensors.PLANETARY_SENTINEL), _LANDSAT),
    Composite(
        "earth_search",
        (_EARTH_SEARCH, sensors.EARTH_SEARCH_C1),
        (_EARTH_SEARCH, sensors.EARTH_SEARCH_OLD),
        _LANDSAT,
    ),
    Composite("landsat", _LANDSAT),
)
