"""Defaults that hand each request to one of two providers."""

from abc import abstractmethod

import shapely

from sources.provider import Delivery, Plan, Provider, Request
from sources.providers.base import RemoteProvider
from sources.providers.copernicus_ndvi import CopernicusNdvi
from sources.providers.geofabrik import FIRST_YEAR, Geofabrik, NoSnapshot
from sources.providers.modis import ModisNdvi
from sources.providers.osm_years import is_unfinished
from sources.providers.overpass import Overpass
from sources.providers.worldpop import WORLDPOP_PROVIDERS
from urbangrid.errors import InputError, unknown

SMALL_AREA_KM2 = 25


class Chooser(Provider):
    name = "auto"

    @abstractmethod
    def choose(self, request: Request) -> RemoteProvider: ...

    def plan(self, request: Request) -> Plan:
        return self.choose(request).plan(request)

    def fetch(self, request: Request) -> Delivery:
        return self.choose(request).fetch(request)


class DefaultPopulation(Chooser):
    """WorldPop Global2 at 100 m, but at 1 km in the largest countries, whose files run to gigabytes."""

    pool = "worldpop"

    def choose(self, request: Request) -> RemoteProvider:
        fine, coarse = WORLDPOP_PROVIDERS[:2]
        usual = coarse if fine.is_large(request) else fine
        return {fine.title: fine, coarse.title: coarse}.get(request.series or "", usual)


class DefaultNdvi(Chooser):
    """Copernicus with an account, else MODIS; but a city stays on the series that it has."""

    pool = "ndvi"

    def choose(self, request: Request) -> RemoteProvider:
        copernicus, modis = CopernicusNdvi(), ModisNdvi()
        by_series = {provider.about.title.lower(): provider for provider in (copernicus, modis)}
        if named := request.spec.series:
            if named.lower() not in by_series:
                raise InputError(unknown("series", named, [copernicus.about.title, modis.about.title]))
            return by_series[named.lower()]
        if request.year < copernicus.first_year:
            return modis
        usual = modis if copernicus.missing_key(request) else copernicus
        return by_series.get((request.series or "").lower(), usual)


class DefaultOsm(Chooser):
    """Geofabrik's snapshots; Overpass for a small area, and for a year without a snapshot."""

    pool = "osm"

    def recipe(self, request: Request) -> object:
        return [super().recipe(request), is_unfinished(request.year)]

    def choose(self, request: Request) -> RemoteProvider:
        grid = request.grid
        extent_km2 = shapely.area(grid.project_area(grid.boundary.envelope)) / 1e6
        if request.year >= FIRST_YEAR and extent_km2 > SMALL_AREA_KM2 and Geofabrik().may_have(request):
            return Geofabrik()
        return Overpass()

    def fetch(self, request: Request) -> Delivery:
        try:
            return super().fetch(request)
        except NoSnapshot:
            return Overpass().fetch(request)
