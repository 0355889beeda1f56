"""Street images. There is no default provider."""

from sources.imagery.choice import named_provider
from sources.imagery.street.albums import StreetProvider, street_spec
from sources.imagery.street.folder import Folder
from sources.imagery.street.google import GoogleStreetView
from sources.imagery.street.mapillary import Mapillary
from sources.imagery.street.panoramax import Panoramax
from sources.provider import Request

__all__ = ["PROVIDERS", "StreetProvider", "street_provider", "street_spec"]

PROVIDERS: dict[str, type[StreetProvider]] = {
    kind.name: kind for kind in (Panoramax, Mapillary, GoogleStreetView)
}


def street_provider(request: Request) -> StreetProvider:
    """Raises `Gap` if the project file names none."""
    name = named_provider(request, PROVIDERS, default=None)
    return PROVIDERS[name](request) if name else Folder(request)
