"""The interface of street image providers."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable
from typing import ClassVar

import shapely

from sources.provider import Plan, Request
from urbangrid.config.imagery import StreetSpec
from urbangrid.imagery.files import decode
from urbangrid.imagery.street import Photo, StreetView, cut_views
from urbangrid.provenance import Origin


def street_spec(request: Request) -> StreetSpec:
    spec = request.spec
    assert isinstance(spec, StreetSpec)
    return spec


class StreetProvider(ABC):
    """An `Album` for one request. Making one costs nothing."""

    name: ClassVar[str]
    terms: ClassVar[str | None] = None
    """What a user who opts in must know. A build that uses the provider shows it."""
    origin: Origin

    def __init__(self, request: Request) -> None:
        self.request, self.spec = request, street_spec(request)
        self.redistributable = self.terms is None and self.spec.redistributable is not False
        self.limit, self.limit_key = self.spec.max_photos, "max_photos"
        self.skipped: Counter[str] = Counter()

    @abstractmethod
    def recipe(self) -> object:
        """All that the images depend on besides the grid and the year."""

    @abstractmethod
    def plan(self) -> Plan:
        """Say what a build would do, without contacting anything."""

    @abstractmethod
    def near(self, cell: shapely.Geometry) -> Iterable[Photo]: ...

    @abstractmethod
    def views(self, photo: Photo) -> list[StreetView]: ...

    def cut(self, photo: Photo, content: bytes) -> list[StreetView]:
        return cut_views(photo, decode(content), self.spec.views, self.spec.size)
