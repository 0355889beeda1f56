"""One tiny request to each provider, to see which work from here."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from sources.download import BadReply, Remote
from sources.download.checks import check_start
from sources.providers import cdse, nominatim
from sources.providers.base import RemoteProvider
from sources.registry import PROVIDERS
from urbangrid.config import Project
from urbangrid.errors import ProviderError
from urbangrid.provenance import Status


@dataclass(frozen=True)
class Finding:
    provider: str
    service: str
    status: Status
    detail: str


def examine(project: Project) -> list[Finding]:
    probes = [(nominatim.ABOUT.title, nominatim.probe(project))]
    for providers in PROVIDERS.values():
        for provider in providers.values():
            if isinstance(provider, RemoteProvider):
                probes += [(provider.about.title, probe) for probe in provider.probes(project)]
    with ThreadPoolExecutor(len(probes)) as pool:
        return list(pool.map(lambda pair: _try(*pair), probes))


def _try(title: str, probe: Remote) -> Finding:
    service, started = probe.client.service, time.monotonic()
    if service is cdse.IDENTITY and (missing := cdse.missing_account()):
        return Finding(title, service.name, Status.NEEDS_KEY, missing)
    try:
        start = replace(probe, retries=0).peek()
    except ProviderError as error:
        return Finding(title, service.name, Status.FAILED, str(error))
    try:
        check_start(start, probe.name)
        # ArcGIS and Overpass report errors with HTTP 200.
        if start.lstrip(b"{ \n").startswith(b'"error"') or b'"remark"' in start:
            raise BadReply("the reply is an error message")
    except BadReply as error:
        return Finding(title, service.name, Status.FAILED, f"{probe.label}: {error}")
    return Finding(title, service.name, Status.OK, f"{time.monotonic() - started:.1f} s")
