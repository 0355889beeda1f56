"""Choose the provider that answers a request."""

import re

from sources.local import LocalFiles
from sources.provider import Provider, Request
from urbangrid.errors import InputError, unknown
from urbangrid.provenance import Gap, Status

# For each source, its providers by name. The first is the default.
PROVIDERS: dict[str, dict[str, Provider]] = {}
# Sources that are made from another one when the project file gives that one's key as their provider.
_DERIVED = {"land_use": "osm", "buildings": "osm"}


def chosen_name(request: Request) -> str | None:
    """The provider that the project file asks for, `file` for its own files, or None for the default."""
    spec = request.spec
    if spec.path is None:
        return spec.provider
    typed = spec.paths(request.year)
    if not typed:
        raise Gap(Status.NOT_CONFIGURED, "the project file gives none for this year")
    is_word = len(typed) == 1 and re.fullmatch(r"[\w-]+", typed[0]) is not None
    known = typed[0].lower() in _names(request.source)
    if is_word and (known or not request.project.resolve(typed[0]).exists()):
        return typed[0].lower()
    return LocalFiles.name


def comes_from_osm(request: Request) -> bool:
    """Whether land use or buildings are read from the city's OSM source, as they are by default."""
    return request.source in _DERIVED and chosen_name(request) in (None, _DERIVED[request.source])


def provider_for(request: Request) -> Provider:
    """Raises `Gap` if the project file leaves the source without one."""
    name = chosen_name(request)
    if name == LocalFiles.name:
        return LocalFiles()
    available = PROVIDERS.get(request.source, {})
    if name == "none" or (name is None and not available):
        raise Gap(Status.NOT_CONFIGURED, "the project file gives none")
    if name is not None and name not in available:
        raise InputError(f"no such file, and {unknown('provider', name, _names(request.source))}")
    return available[name] if name else next(iter(available.values()))


def _names(source: str) -> list[str]:
    return [*PROVIDERS.get(source, {}), *filter(None, [_DERIVED.get(source)]), "none"]
