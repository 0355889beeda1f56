"""Gridded GDP by Kummu et al.: 2021 PPP dollars per pixel, with a band for each year."""

from collections.abc import Sequence

from sources.download import Remote
from sources.provider import Delivery, Request
from sources.providers.base import About, Need, RemoteProvider, check_year, window_needs, windows
from sources.providers.zenodo import zenodo_file
from urbangrid.config import Project
from urbangrid.provenance import Gap, Status


class KummuGdp(RemoteProvider):
    pool = "zenodo"

    def __init__(self, name: str, resolution: str, years: Sequence[int], label: str) -> None:
        self.name, self._resolution, self._years = name, resolution, years
        credit = "Kummu et al. 2025, doi:10.5281/zenodo.18429133"
        self.about = About("Kummu et al. gridded GDP", label, "world", "CC-BY-4.0", credit)

    def series(self, request: Request) -> str:
        check_year(request, "gridded GDP", self._years[0], self._years[-1])
        if request.year not in self._years:
            raise Gap(
                Status.NOT_COVERED,
                f"the 1 km grid has {self.about.years}; 'gdp: kummu_yearly' has every year, at 9 km",
            )
        return f"Kummu et al. GDP 1990-2024, {self._resolution}"

    def needs(self, request: Request) -> list[Need]:
        return window_needs(self._file(request.project), request, [f"gdp_{request.year}"])

    def probes(self, project: Project) -> list[Remote]:
        return [self._file(project)]

    def download(self, request: Request) -> Delivery:
        entries = windows(self._file(request.project), request, [f"gdp_{request.year}"])
        options = {"valid_range": (0, 1e15), "nodata_is_zero": True}
        return self.delivery(request, entries, data_date=str(request.year), options=options)

    def _file(self, project: Project) -> Remote:
        return zenodo_file(project, 18429133, f"rast_gdpTot_1990_2024_{self._resolution}.tif")


GDP_PROVIDERS = (
    KummuGdp("kummu", "30arcsec", [*range(1990, 2021, 5), 2024], "every fifth year from 1990, and 2024"),
    KummuGdp("kummu_yearly", "5arcmin", range(1990, 2025), "1990-2024"),
)
