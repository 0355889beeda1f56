"""Which measurer makes each source's columns."""

from collections.abc import Sequence

from assets.build.measurer import Measurer
from assets.build.raster_measurer import RasterMeasurer
from assets.build.vector_measurers import BuildingsMeasurer, LandUseMeasurer, OsmMeasurer
from sources.provider import Request
from urbangrid.catalog import Indicator
from urbangrid.measurement import Measurement
from urbangrid.provenance import Status


class _NoStreetImages(Measurer):
    version = "0"

    def measure(self, request: Request, wanted: Sequence[Indicator]) -> Measurement:
        columns = [indicator.column for indicator in wanted]
        return Measurement.missing(columns, Status.NOT_CONFIGURED, "street images are not read")


_MEASURERS: dict[str, Measurer] = {
    "osm": OsmMeasurer(),
    "land_use": LandUseMeasurer(),
    "buildings": BuildingsMeasurer(),
    "street": _NoStreetImages(),
}


def measurer_for(source: str) -> Measurer:
    return _MEASURERS.get(source) or RasterMeasurer()
