"""What the page knows of the whole output: catalog, provenance, summaries and scores."""

import json
from dataclasses import asdict
from typing import Any

import pandas as pd
import pyarrow as pa

from urbangrid import __version__
from urbangrid.analysis.documents import credits_of
from urbangrid.analysis.published import Published
from urbangrid.analysis.summaries import STATISTICS
from urbangrid.benchmark.leaderboard import LEADERBOARD_FILE
from urbangrid.indicators.land_use import CLASS_NAMES
from urbangrid.profile import files as profile
from urbangrid.profile.splitting import TEST, UNSEEN
from urbangrid.store import Store

_POINTS_PER_PLOT = 1000
_DESCRIBING = ("title", "unit", "definition", "domain", "source", "dtype", "model_labelled", "auxiliary")


def overview(published: Published, summaries: pa.Table) -> dict[str, Any]:
    # Most columns share their record with others of their source, so each is stated once.
    records: dict[tuple[tuple[str, Any], ...], int] = {}
    provenance: dict[str, dict[int, dict[str, int]]] = {city: {} for city in published.cities}
    for (city, year), footer in published.footers.items():
        provenance[city][year] = {
            column: records.setdefault(tuple((vars(record) | {"indicator": None}).items()), len(records))
            for column, record in footer.records.items()
        }
    store, figures = published.store, _rows(summaries.to_pandas())
    return {
        "version": __version__,
        "cities": published.cities,
        "catalog": {
            column: {name: getattr(entry, name) for name in _DESCRIBING}
            for column, entry in published.catalog.items()
        },
        "classes": CLASS_NAMES,
        "records": [dict(record) for record in records],
        "provenance": provenance,
        "credits": [asdict(credit) for credit in credits_of(published)],
        "statistics": STATISTICS,
        "summaries": [row for row in figures if (row["city"], row["year"]) in published.footers],
        "leaderboard": _file_rows(store, LEADERBOARD_FILE),
        "profileScores": _file_rows(store, profile.SCORES),
        "profilePoints": _held_out_points(store),
    }


def _rows(table: pd.DataFrame) -> list[Any]:
    """JSON has no NaN, which pandas writes as null."""
    return json.loads(table.to_json(orient="records", double_precision=15))


def _file_rows(store: Store, name: str) -> list[Any]:
    return _rows(store.read_table(name).to_pandas()) if store.exists(name) else []


def _held_out_points(store: Store) -> list[Any]:
    if not store.exists(profile.PREDICTIONS):
        return []
    keys, scores = ["indicator", "split", "method"], ["label", "prediction"]
    table = store.read_table(profile.PREDICTIONS, keys + scores).to_pandas().dropna()
    shuffled = table[table["split"].isin([TEST, UNSEEN])].sample(frac=1, random_state=0)
    return [
        dict(zip(keys, key, strict=True))
        | {"points": own[scores].head(_POINTS_PER_PLOT).round(2).to_numpy().tolist()}
        for key, own in shuffled.groupby(keys)
    ]
