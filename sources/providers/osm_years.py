"""What a year means for OpenStreetMap's providers: the map as it stood when the year ended."""

from datetime import date, timedelta

from sources.provider import Request
from urbangrid import clock
from urbangrid.provenance import Gap, Status

LATEST_KEEPS = timedelta(days=7)
"""How long the cache serves the latest data for an unfinished year."""


def is_unfinished(year: int) -> bool:
    # The snapshot of 1 January takes a day or two to appear.
    return clock.today() < date(year + 1, 1, 3)


def check_begun(request: Request) -> None:
    if request.year > clock.today().year:
        raise Gap(Status.NOT_YET_PUBLISHED, "the year has not begun")
