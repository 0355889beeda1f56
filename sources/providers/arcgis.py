"""Query a layer of an ArcGIS map server, which sends its errors as HTTP 200 and its features in pages."""

from collections.abc import Iterator
from typing import Any

from sources.download import BadReply, Client, HttpError, Remote
from urbangrid.geodesy import Box

_PAGE = 1000
# About a metre. A server refuses to send its largest polygons in full detail.
_COARSER = {"maxAllowableOffset": 1e-5}


class LayerQuery:
    """The features of a layer that meet a lon/lat box."""

    def __init__(self, client: Client, layer: str, box: Box) -> None:
        self._client, self._path = client, f"{layer}/query"
        self._where = {
            "where": "1=1",
            "geometry": ",".join(f"{side:.6f}" for side in box),
            "geometryType": "esriGeometryEnvelope",
            "spatialRel": "esriSpatialRelIntersects",
            "inSR": 4326,
        }
        self._read: list[Remote] = []

    def count_request(self) -> Remote:
        return self._client.get(self._path, self._where | {"returnCountOnly": "true", "f": "json"})

    def pages(self) -> Iterator[list[dict[str, Any]]]:
        """GeoJSON features. Pages stay in the cache until `forget`, so that a failed query resumes."""
        # The count decides when to stop, so that a short or an empty page cannot pass for the last.
        count = self.count_request().json(cache=False, check=lambda reply: _check(reply, "count"))["count"]
        offset, size = 0, _PAGE
        while offset < count:
            try:
                features = self._page(offset, size)
            except (HttpError, BadReply) as error:
                if isinstance(error, HttpError) and error.status not in (405, 413):
                    raise
                if size > 1:
                    size = max(size // 4, 1)
                    continue
                features = self._page(offset, 1, _COARSER)
            yield features
            offset, size = offset + len(features), min(2 * size, _PAGE)

    def forget(self) -> None:
        for remote in self._read:
            remote.forget()

    def _page(self, offset: int, size: int, extra: dict[str, Any] | None = None) -> list[dict[str, Any]]:
        page = {"orderByFields": "OBJECTID", "resultOffset": offset, "resultRecordCount": size}
        output = {"outFields": "*", "outSR": 4326, "f": "geojson"}
        remote = self._client.get(self._path, self._where | page | output | (extra or {}))
        features = remote.json(check=lambda reply: _check(reply, "features"))["features"]
        self._read.append(remote)
        return features


def _check(reply: Any, key: str) -> None:
    if isinstance(reply, dict) and "error" in reply:
        raise BadReply(f"the server answered {str(reply['error'])[:200]}")
    if not isinstance(reply, dict) or reply.get(key) in (None, []):
        raise BadReply(f"the reply has no {key}")
