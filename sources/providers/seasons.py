"""The season in which NDVI is measured."""

from datetime import date, timedelta

from sources.provider import Request
from urbangrid import clock
from urbangrid.provenance import Gap, Status

# A month's last composite is published some weeks after the month ends.
_PUBLISHED_AFTER = timedelta(days=60)


def midsummer(request: Request) -> date:
    """The first of July, or of January south of the equator. Raises `Gap` if it is too recent."""
    start = date(request.year, 7 if request.grid.boundary.centroid.y >= 0 else 1, 1)
    if clock.today() < start + _PUBLISHED_AFTER:
        raise Gap(Status.NOT_YET_PUBLISHED, "this summer's composites are not out yet")
    return start
