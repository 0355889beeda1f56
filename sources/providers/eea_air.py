"""The European Environment Agency's interpolated maps of annual mean NO2 and PM2.5."""

import zipfile
from pathlib import Path, PurePosixPath

from sources.download import BadReply, Client, Entry, HttpError, Remote, Service
from sources.provider import Delivery, Request
from sources.providers.base import About, Need, RemoteProvider, check_year, window_needs, windows
from sources.providers.countries import is_in_eea_area
from urbangrid.config import Project
from urbangrid.errors import ProviderError
from urbangrid.provenance import Gap, Status

EEA = Service("eea", "https://sdi.eea.europa.eu", interval=0.2, connections=2)

_GRID = "EEA_1kmgrid_{year}_{p}_avg.tif"
# For each year: the map's name, and the ids of the zips that hold it for NO2 and for PM2.5.
_MAPS = {
    2012: (_GRID, "7f4Rf4FSkG7XboM", "Zq3okHBM2k2mKzn"),
    2013: (_GRID, "aprWWH89QHe8NZL", "q7Cew5HkRo25k3e"),
    2014: (_GRID, "o3SGn5jJdExzCKf", "PyEPTfbHomgSGFH"),
    2015: (_GRID, "gcEwRexj2cZYWxK", "L3QKC2pRRj3oR7E"),
    2016: (_GRID, "WEHWgTRJQKfME2f", "gTPTBWPBn4stmSy"),
    2017: (_GRID, "WXyX9Hbdc3fakWB", "eiMLRySRyQZFfXX"),
    2018: ("{p}_avg_18.tif", "PLWeZYnJSBctCzg", "YjzqEpo4mtgEbJT"),
    2019: ("{p}_avg19.tif", "wwCN7qx6AcQDi5b", "kjyDs2siAE5wBd8"),
    2020: (_GRID, "5ZifzeyxKesogsp", "XdGyL6ifDcstz8P"),
    2021: (_GRID, "YoxKEwDk5zzA7Ke", "SxX32LiLnStzfGm"),
    2022: ("{p}_avg_22.tif", "od4K3fgA6Wpj4PP", "p57eimtYP7w9iyG"),
    2023: ("{p}_avg_23.tif", "YaMija7ycSY3kDt", "DdCEJKXn6zqgrpA"),
    2024: ("{p}_avg_24.tif", "C5KfDFbTDtjGAQK", "D9xrKSZSj3ci4tN"),
    2025: ("{p}_avg25_int.tif", "MqaoYXK4DKtAw2c", "CDgfZq5SoRGozXo"),
}
_INTERIM_YEAR = 2025


class EeaAir(RemoteProvider):
    """Reads a window of the map itself, or else the year's zip, whose address is better attested."""

    name = pool = "eea"

    def __init__(self, pollutant: str, label: str) -> None:
        self._pollutant = pollutant
        years = f"{min(_MAPS)}-{max(_MAPS)}"
        self.about = About(
            f"EEA interpolated {label}", years, "Europe", "CC-BY-4.0", "European Environment Agency"
        )

    def series(self, request: Request) -> str:
        if not is_in_eea_area(request):
            raise Gap(Status.NOT_COVERED, "the EEA maps Europe only")
        check_year(request, "the EEA's series", min(_MAPS), max(_MAPS))
        return self.about.title

    def needs(self, request: Request) -> list[Need]:
        direct, zipped = self._routes(request.project, request.year)
        return [Need.of_file(zipped)] if zipped.cached() else window_needs(direct, request)

    def probes(self, project: Project) -> list[Remote]:
        return [self._routes(project, 2023)[0]]

    def download(self, request: Request) -> Delivery:
        return self.delivery(
            request,
            self._entries(request),
            data_date=str(request.year),
            provisional=request.year == _INTERIM_YEAR,
            # Some years fill their gaps with 0, and name their CRS in a way that matches no EPSG code.
            options={"valid_range": (1e-9, 1000), "crs": "EPSG:3035"},
        )

    def _entries(self, request: Request) -> list[Entry]:
        direct, zipped = self._routes(request.project, request.year)
        if not zipped.cached():
            try:
                return windows(direct, request)
            except HttpError as error:
                if error.status not in (401, 403, 404, 410):
                    raise
            except BadReply:
                pass
        return [zipped.download(convert=lambda archive: _map_in(archive, direct.name))]

    def _routes(self, project: Project, year: int) -> tuple[Remote, Remote]:
        name, no2_id, pm25_id = _MAPS[year]
        pollutant, client = self._pollutant, Client(project, EEA)
        spelling = "NO2" if pollutant == "no2" and year <= 2020 else pollutant
        version = "v00" if year == _INTERIM_YEAR else "v01"
        folder = f"datastore/public/eea_r_3035_1_km_aq-interpolated-{spelling}_p_{year}_{version}_r00"
        share = no2_id if pollutant == "no2" else pm25_id
        return (
            client.get(f"{folder}/{name.format(year=year, p=pollutant)}"),
            client.get(f"datashare/s/{share}/download", filename=f"{pollutant}_{year}.zip"),
        )


def _map_in(archive: Path, name: str) -> Path:
    from sources.download.rasters import retile

    with zipfile.ZipFile(archive) as content:
        members = [
            member for member in content.namelist() if PurePosixPath(member).name.lower() == name.lower()
        ]
    if not members:
        raise ProviderError(f"the EEA's {archive.name} does not hold {name}")
    retile(f"/vsizip/{{{archive}}}/{members[0]}", archive.with_name(name))
    return archive.with_name(name)
