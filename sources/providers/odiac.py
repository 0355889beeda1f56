"""ODIAC's monthly fossil carbon emissions: one gzipped GeoTIFF of the globe for each month."""

from functools import partial
from pathlib import Path

from sources.download import Client, Remote, Service
from sources.provider import Delivery, Request
from sources.providers.base import About, Need, RemoteProvider, check_year, choose_series, published_md5
from urbangrid.config import Project
from urbangrid.config.source_specs import MonthlyRasterSpec
from urbangrid.provenance import Gap, Status

NIES = Service("odiac", "https://db.cger.nies.go.jp/nies_data/10.17595/20170411.001", connections=2)

# Each release revises all the years before its own.
_RELEASES = {f"ODIAC{release}": range(2000, release) for release in (2025, 2024, 2023, 2022)}
_MONTH_BYTES = 116_000_000


class Odiac(RemoteProvider):
    name = pool = "odiac"
    about = About(
        "ODIAC", "2000-2024", "world", "CC-BY-4.0", "Oda and Maksyutov, NIES, doi:10.17595/20170411.001"
    )

    def series(self, request: Request) -> str:
        release = choose_series(request, _RELEASES)
        check_year(request, "ODIAC", 2000, max(years[-1] for years in _RELEASES.values()))
        if request.year not in _RELEASES[release]:
            raise Gap(Status.NOT_COVERED, f"{release} ends in {_RELEASES[release][-1]}")
        return release

    def needs(self, request: Request) -> list[Need]:
        return [Need.of_file(remote, _MONTH_BYTES) for remote in self._months(request).values()]

    def probes(self, project: Project) -> list[Remote]:
        return [_file(project, next(iter(_RELEASES)), 2020, "checksum_2020.md5.txt")]

    def download(self, request: Request) -> Delivery:
        year, months = request.year, self._months(request)
        sums = _file(request.project, self.series(request), year, f"checksum_{year}.md5.txt")
        entries = [
            remote.download(md5=partial(published_md5, sums, remote.name), convert=_as_tiles)
            for remote in months.values()
        ]
        dates = dict.fromkeys(f"{year}-{month:02}" for month in (min(months), max(months)))
        return self.delivery(
            request,
            entries,
            data_date="/".join(dates),
            months=tuple(months),
            options={"valid_range": (0, 1e12)},
        )

    def _months(self, request: Request) -> dict[int, Remote]:
        spec, year, release = request.spec, request.year, self.series(request)
        assert isinstance(spec, MonthlyRasterSpec)
        return {
            month: _file(request.project, release, year, f"excl_intl_{year % 100:02}{month:02}.tif.gz")
            for month in spec.months
        }


def _file(project: Project, release: str, year: int, name: str) -> Remote:
    return Client(project, NIES).get(f"{release.lower()}/1km_tiff/{year}/{release.lower()}_1km_{name}")


def _as_tiles(packed: Path) -> Path:
    """Gzip has no index, so every city would inflate gigabytes. Compressed tiles have one."""
    from sources.download.rasters import retile

    retile(f"/vsigzip/{packed}", packed.with_suffix(""))
    return packed.with_suffix("")
