"""Annual VIIRS night lights, in OpenGeoHub's keyless copy of the Earth Observation Group's composites."""

from sources.download import Remote
from sources.provider import Delivery, Request
from sources.providers.base import About, Need, RemoteProvider, check_year, window_needs, windows
from sources.providers.zenodo import zenodo_file
from urbangrid.config import Project


class Viirs(RemoteProvider):
    name = "viirs"
    pool = "zenodo"
    about = About(
        "VIIRS annual night lights",
        "2012-2024",
        "world",
        "CC-BY-4.0",
        "Earth Observation Group and OpenGeoHub, doi:10.5281/zenodo.17294744",
    )

    def series(self, request: Request) -> str:
        # The record's earlier years are extrapolated.
        check_year(request, "VIIRS", 2012, 2024)
        return "VIIRS VNL V2, OpenGeoHub v20250904"

    def needs(self, request: Request) -> list[Need]:
        return window_needs(_file(request.project, request.year), request)

    def probes(self, project: Project) -> list[Remote]:
        return [_file(project, 2024)]

    def download(self, request: Request) -> Delivery:
        import rasterio

        entries = windows(_file(request.project, request.year), request)
        # With its scale tag applied, which is 1 until 2021 and 10 since, a file holds ten times the radiance.
        with rasterio.open(entries[0].path) as window:
            scale = window.scales[0] / 10
        return self.delivery(request, entries, data_date=str(request.year), options={"scale": scale})


def _file(project: Project, year: int) -> Remote:
    name = f"nightlights.average_viirs.v21_m_500m_s_{year}0101_{year}1231_go_epsg4326_v20250904.tif"
    return zenodo_file(project, 17294744, name)
