"""What a cell looks like, in a few numbers that need no network: colour, greenness and texture."""

import io

import numpy as np
from PIL import Image

from urbangrid.benchmark.panel import Panel
from urbangrid.geodesy import Floats, Indices
from urbangrid.store import Store

_SIDE = 64
_FEATURES = 13
_KINDS = ("satellite", "street")


class Appearance:
    """Each image is read once, however many indicators ask."""

    def __init__(self, panel: Panel, store: Store) -> None:
        self._panel, self._store = panel, store
        self._known: dict[tuple[int, int], Floats] = {}

    def __call__(self, cells: Indices, columns: Indices) -> Floats:
        """A row for each cell and year: the chip's features, then the street images' mean; NaN if none."""
        rows = np.full((len(cells), len(_KINDS) * _FEATURES), np.nan)
        for index, key in enumerate(zip(cells.tolist(), columns.tolist(), strict=True)):
            if key in self._panel.shots:
                if key not in self._known:
                    self._known[key] = np.concatenate([self._mean(key, kind) for kind in _KINDS])
                rows[index] = self._known[key]
        return rows

    def _mean(self, key: tuple[int, int], kind: str) -> Floats:
        found = []
        for shot in self._panel.shots[key]:
            if shot.kind == kind:
                try:
                    found.append(_features(self._store.read_bytes(shot.path)))
                except OSError:
                    # Boosting takes a missing feature; `evaluate` is where a lost image is an error.
                    continue
        return np.mean(found, axis=0) if found else np.full(_FEATURES, np.nan)


def _features(content: bytes) -> Floats:
    image = Image.open(io.BytesIO(content))
    image.draft("RGB", (_SIDE, _SIDE))
    bands = np.asarray(image.convert("RGB").resize((_SIDE, _SIDE)), np.float32).transpose(2, 0, 1) / 255
    red, green, blue = pixels = bands.reshape(3, -1)
    grey, greenness = bands.mean(axis=0), 2 * green - red - blue
    edges = np.abs(np.diff(grey, axis=0)).mean() + np.abs(np.diff(grey, axis=1)).mean()
    shades = np.sort(grey, axis=None)[[_SIDE**2 // 10, _SIDE**2 // 2, -(_SIDE**2) // 10]]
    cover = [(greenness > 0.05).mean(), (blue > green).mean()]
    return np.r_[pixels.mean(axis=1), pixels.std(axis=1), shades, cover, greenness.mean(), edges]
