"""The Copernicus Land Monitoring Service's 300 m NDVI: the composite of the 11th to the 20th of midsummer."""

from datetime import date

from sources.download import Client, Remote
from sources.provider import Delivery, Request
from sources.providers import cdse
from sources.providers.base import About, Need, RemoteProvider, boxes_of, windows
from sources.providers.seasons import midsummer
from sources.providers.stac import search_items
from urbangrid.config import Project
from urbangrid.errors import ProviderError
from urbangrid.provenance import Gap, Status

_COLLECTION = "clms_ndvi_global_300m_10daily_v3_cog"


class CopernicusNdvi(RemoteProvider):
    name = "copernicus"
    pool = "cdse"
    first_year = 2014
    about = About("Copernicus NDVI 300 m V3", f"{first_year} on", "world", cdse.LICENCE, cdse.ATTRIBUTION)

    def series(self, request: Request) -> str:
        if request.year < self.first_year:
            raise Gap(Status.NOT_COVERED, f"Copernicus NDVI starts in {self.first_year}; try 'ndvi: modis'")
        return self.about.title

    def missing_key(self, request: Request) -> str | None:
        return cdse.missing_account()

    def needs(self, request: Request) -> list[Need]:
        return [
            Need(Client(request.project, cdse.STAC).url(f"collections/{_COLLECTION}"), _is_cached(request))
        ]

    def probes(self, project: Project) -> list[Remote]:
        return [Client(project, cdse.STAC).get(f"collections/{_COLLECTION}"), cdse.sign_in(project)]

    def download(self, request: Request) -> Delivery:
        day = _day(request)
        composite = _composite(request, "" if _is_cached(request) else _find(request.project, day))
        # Stored values above 250 flag snow, water and gaps.
        options = {"scale": 0.004, "offset": -0.08, "valid_range": (0, 250)}
        return self.delivery(request, windows(composite, request), data_date=str(day), options=options)


def _day(request: Request) -> date:
    return midsummer(request).replace(day=11)


def _composite(request: Request, path: str) -> Remote:
    """It is cached by its date, so that the cache answers without the catalogue."""
    return cdse.product_file(request.project, path, "ndvi.tif", key=[_COLLECTION, _day(request)])


def _is_cached(request: Request) -> bool:
    return all(map(_composite(request, "").has_window, boxes_of(request)))


def _find(project: Project, day: date) -> str:
    query = {"collections": [_COLLECTION], "datetime": f"{day}T12:00:00Z/{day}T23:59:59Z", "limit": 10}
    items = search_items(Client(project, cdse.STAC), "search", query)
    if not items:
        raise Gap(Status.NOT_YET_PUBLISHED, f"the catalogue has no composite of {day}")
    # The id ends in the version, so the last is the newest.
    href = max(items, key=lambda item: item["id"])["assets"]["ndvi"]["alternate"]["https"]["href"]
    if "/odata/v1/" not in href:
        raise ProviderError("the Copernicus catalogue gives no download address for the composite")
    return href.partition("/odata/v1/")[2]
