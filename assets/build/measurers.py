"""Which measurer makes each source's columns."""

from assets.build.image_measurers import ChipsPlanner, NdviMeasurer, StreetMeasurer
from assets.build.measurer import Measurer
from assets.build.raster_measurer import RasterMeasurer
from assets.build.vector_measurers import BuildingsMeasurer, LandUseMeasurer, OsmMeasurer

_MEASURERS: dict[str, Measurer] = {
    "osm": OsmMeasurer(),
    "land_use": LandUseMeasurer(),
    "buildings": BuildingsMeasurer(),
    "ndvi": NdviMeasurer(),
    "satellite": ChipsPlanner(),
    "street": StreetMeasurer(),
}


def measurer_for(source: str) -> Measurer:
    return _MEASURERS.get(source) or RasterMeasurer()
