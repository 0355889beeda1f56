"""A server that providers talk to, and the limits that it asks its clients to keep."""

import os
from dataclasses import dataclass

from urbangrid.config import Project
from urbangrid.config.providers import check_base_url
from urbangrid.errors import InputError


@dataclass(frozen=True)
class Service:
    name: str
    """Its key under `providers.urls`, and its folder in the cache."""
    url: str = ""
    """The default base URL. Empty for a service that is only given whole URLs."""
    interval: float = 0
    """The least seconds between two requests, over all processes that share the cache."""
    connections: int = 4
    """The most requests in progress at once, over those processes."""
    rest: float = 0
    """Seconds to keep away after a 429 that has no Retry-After."""
    patience: float = 0
    """Seconds that it may think before it replies, on top of `providers.timeout`."""
    domain: str | None = None
    """Headers follow a redirect to another host only if it is HTTPS and within this domain."""

    @property
    def variable(self) -> str:
        return f"URBANGRID_URL_{self.name.upper()}"

    def base(self, project: Project) -> str:
        """The environment's base URL, else the project file's, else the default."""
        if given := os.environ.get(self.variable):
            try:
                return check_base_url(given)
            except ValueError as error:
                raise InputError(f"{self.variable}: {error}") from None
        return project.providers.urls.get(self.name, self.url)
