"""Choose the provider that answers a request."""

import re

from sources.local import LocalFiles
from sources.provider import Provider, Request
from sources.providers.copernicus_ndvi import CopernicusNdvi
from sources.providers.defaults import DefaultNdvi, DefaultOsm, DefaultPopulation
from sources.providers.eea_air import EeaAir
from sources.providers.eea_quietness import EeaQuietness, QuietnessFiles
from sources.providers.gdp import GDP_PROVIDERS
from sources.providers.geofabrik import Geofabrik
from sources.providers.globfp import GloBfp
from sources.providers.modis import ModisNdvi
from sources.providers.odiac import Odiac
from sources.providers.overpass import Overpass
from sources.providers.overture import Overture
from sources.providers.urban_atlas import UrbanAtlas
from sources.providers.urls import Urls, is_url
from sources.providers.viirs import Viirs
from sources.providers.worldpop import WORLDPOP_PROVIDERS
from urbangrid.config import Project
from urbangrid.errors import InputError, unknown
from urbangrid.provenance import Gap, Status


def _by_name(*providers: Provider) -> dict[str, Provider]:
    return {provider.name: provider for provider in providers}


# For each source, its providers by name. The first is the default, but for the sources in `_FROM_OSM`.
PROVIDERS = {
    "osm": _by_name(DefaultOsm(), Geofabrik(), Overpass()),
    "population": _by_name(DefaultPopulation(), *WORLDPOP_PROVIDERS),
    "co2": _by_name(Odiac()),
    "no2": _by_name(EeaAir("no2", "NO2")),
    "pm25": _by_name(EeaAir("pm25", "PM2.5")),
    "ndvi": _by_name(DefaultNdvi(), CopernicusNdvi(), ModisNdvi()),
    "quietness": _by_name(EeaQuietness()),
    "gdp": _by_name(*GDP_PROVIDERS),
    "nightlight": _by_name(Viirs()),
    "land_use": _by_name(UrbanAtlas()),
    "buildings": _by_name(GloBfp(), Overture()),
}
_FROM_OSM = ("land_use", "buildings")
# Sources that are made from another one when the project file gives that one's key as their provider.
_DERIVED = dict.fromkeys(_FROM_OSM, "osm") | {"ndvi": "satellite"}


def chosen_name(request: Request) -> str | None:
    """The provider that the project file asks for, `file` for paths and URLs, or None for the default."""
    return _chosen_name(request.project, request.source, request.city, request.year)


def comes_from_osm(request: Request) -> bool:
    """Whether land use or buildings are read from the city's OSM source, as they are by default."""
    return request.source in _FROM_OSM and chosen_name(request) in (None, "osm")


def provider_for(request: Request) -> Provider:
    """Raises `Gap` if the project file leaves the source without one."""
    return provider_of(request.project, request.source, request.city, request.year)


def pool_of(project: Project, source: str) -> str | None:
    """The pool of the first provider that a source downloads from; None if it reads only local files."""
    if project.offline:
        return None
    for city in project.cities:
        for year in project.years:
            try:
                if pool := provider_of(project, source, city, year).pool:
                    return pool
            except (Gap, InputError):
                continue
    return None


def _chosen_name(project: Project, source: str, city: str, year: int) -> str | None:
    spec = project.spec(source, city)
    if spec.path is None:
        return spec.provider
    typed = spec.paths(year)
    if not typed:
        raise Gap(Status.NOT_CONFIGURED, "the project file gives none for this year")
    is_word = len(typed) == 1 and re.fullmatch(r"[\w-]+", typed[0]) is not None
    if is_word and (_folded(typed[0]) in _names(source) or not project.resolve(typed[0]).exists()):
        return typed[0].lower()
    return LocalFiles.name


def provider_of(project: Project, source: str, city: str, year: int) -> Provider:
    name = _chosen_name(project, source, city, year)
    if source in _FROM_OSM and name in (None, "osm"):
        return provider_of(project, "osm", city, year)
    if name == LocalFiles.name and (typed := project.spec(source, city).paths(year)):
        if any(map(is_url, typed)):
            return Urls()
        return QuietnessFiles() if source == "quietness" else LocalFiles()
    available = PROVIDERS.get(source, {})
    if name == "none" or (name is None and not available):
        raise Gap(Status.NOT_CONFIGURED, "the project file gives none")
    if name is not None and _folded(name) not in available:
        raise InputError(f"no such file, and {unknown('provider', name, _names(source))}")
    return available[_folded(name)] if name else next(iter(available.values()))


def _names(source: str) -> list[str]:
    return [*PROVIDERS.get(source, {}), *filter(None, [_DERIVED.get(source)]), "none"]


def _folded(name: str) -> str:
    return re.sub(r"[-\s]", "_", name.lower())
