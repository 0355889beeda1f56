"""Microsoft's Planetary Computer: an open catalogue, whose files need a short-lived, keyless token."""

import time
from urllib.parse import parse_qsl, urlsplit

from sources.download import Client, Remote, Service
from urbangrid.config import Project

CATALOGUE = Service("planetary_computer", "https://planetarycomputer.microsoft.com", interval=0.2)
STORAGE = Service("planetary_storage", connections=8)

# A token lasts about 45 minutes. One that ends sooner is renewed on the first refusal.
_TOKEN_KEEPS_S = 1200
_tokens: dict[str, tuple[dict[str, str], float]] = {}


def signed_asset(project: Project, href: str) -> Remote:
    url = urlsplit(href)
    account, container = str(url.hostname).split(".")[0], url.path.split("/")[1]
    request = Client(project, CATALOGUE).get(f"api/sas/v1/token/{account}/{container}")

    def token(renew: bool) -> dict[str, str]:
        if renew or request.url not in _tokens or time.monotonic() > _tokens[request.url][1]:
            query = dict(parse_qsl(request.json(cache=False)["token"]))
            _tokens[request.url] = (query, time.monotonic() + _TOKEN_KEEPS_S)
        return _tokens[request.url][0]

    return Client(project, STORAGE).get(href, secrets=token)
