"""What differs between two builds, and which input made it differ."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from urbangrid.analysis.published import Cells, Published, select
from urbangrid.catalog import Indicator
from urbangrid.errors import InputError, unknown
from urbangrid.provenance import Record
from urbangrid.store import partition_file

Row = dict[str, Any]
CELLS = "(cells)"
_GRID_NUMBERS = ("area_km2", "inside_share")

_KEY = {"city": pa.string(), "year": pa.int64(), "indicator": pa.string()}
COLUMN_SCHEMA = pa.schema(
    _KEY
    | dict.fromkeys(("cells", "changed", "gained", "lost"), pa.int64())
    | dict.fromkeys(("mean_change", "largest_change"), pa.float64())
    | dict.fromkeys(("largest_at", "cause"), pa.string())
)
CELL_SCHEMA = pa.schema(
    _KEY | {"cell_id": pa.string()} | dict.fromkeys(("before", "after", "change"), pa.float64())
)


class Diff:
    """Cells are matched by id. Two values differ if they are over `tolerance` of the larger one apart."""

    def __init__(
        self,
        before: Published,
        after: Published,
        cities: Sequence[str] = (),
        years: Sequence[int] = (),
        columns: Sequence[str] = (),
        tolerance: float = 1e-9,
    ) -> None:
        self.before, self.after, self.tolerance = before, after, tolerance
        self.catalog = before.catalog | after.catalog
        comparable = [*_GRID_NUMBERS, *self.catalog]
        self.columns = list(dict.fromkeys(column.lower() for column in columns)) or comparable
        if absent := [column for column in self.columns if column not in comparable]:
            raise InputError(unknown("column", absent[0], comparable))
        self.partitions = select(sorted({*before.partitions, *after.partitions}), cities, years)

    def by_column(self) -> pa.Table:
        """A row for each column that differs in a city and year, and one for cells that came or went."""
        rows = []
        for key, old, new in self._pairs():
            old_ids, new_ids = (set(cells.frame["cell_id"] if cells else ()) for cells in (old, new))
            shared = len(old_ids & new_ids)
            if old_ids != new_ids:
                cause = _grid_cause(old, new) if old and new else f"only in {'A' if old else 'B'}"
                counts = {"changed": 0, "gained": len(new_ids) - shared, "lost": len(old_ids) - shared}
                rows.append(key | counts | {"indicator": CELLS, "cells": shared, "cause": cause})
            if old and new:
                for column, changes in self._changes(old, new):
                    cause = _cause(old, new, self.catalog.get(column))
                    about = {"indicator": column, "cells": shared, "cause": cause}
                    rows.append(key | about | _amounts(changes))
        return pa.Table.from_pylist(rows, COLUMN_SCHEMA)

    def by_cell(self) -> pa.Table:
        """A row for each value that differs in a cell that both builds have. A class is given by its code."""
        tables = [CELL_SCHEMA.empty_table()]
        for key, old, new in self._pairs():
            for column, changes in self._changes(old, new) if old and new else ():
                rows = changes.reset_index().assign(**key, indicator=column)
                tables.append(pa.Table.from_pandas(rows, CELL_SCHEMA).replace_schema_metadata())
        return pa.concat_tables(tables)

    def _pairs(self) -> Iterator[tuple[Row, Cells | None, Cells | None]]:
        sides = (self.before, self.after)
        for city, year in self.partitions:
            name = partition_file("indicators", city, year)
            present = [(city, year) in side.footers for side in sides]
            if all(present) and self.before.store.read_bytes(name) == self.after.store.read_bytes(name):
                continue
            old, new = (
                side.read(city, year) if has else None for side, has in zip(sides, present, strict=True)
            )
            yield {"city": city, "year": year}, old, new

    def _changes(self, old: Cells, new: Cells) -> Iterator[tuple[str, pd.DataFrame]]:
        frames = [
            c.frame.set_index("cell_id").reindex(columns=self.columns).astype(float) for c in (old, new)
        ]
        before, after = frames[0].align(frames[1], join="inner", axis=0)
        for column in self.columns:
            pair = pd.DataFrame({"before": before[column], "after": after[column]})
            change = pair["after"] - pair["before"]
            is_class = _is_class(self.catalog.get(column))
            allowed = (
                0 if is_class else self.tolerance * np.maximum(pair["before"].abs(), pair["after"].abs())
            )
            differs = (change.abs() > allowed) | (pair["before"].isna() != pair["after"].isna())
            if differs.any():
                yield column, pair.assign(change=np.nan if is_class else change)[differs]


def _is_class(entry: Indicator | None) -> bool:
    return entry is not None and entry.dtype == "string"


def _amounts(changes: pd.DataFrame) -> Row:
    gained, lost = int(changes["before"].isna().sum()), int(changes["after"].isna().sum())
    row: Row = {"changed": len(changes) - gained - lost, "gained": gained, "lost": lost}
    if len(change := changes["change"].dropna()):
        largest = change.abs().idxmax()
        row |= {"mean_change": change.mean(), "largest_change": change[largest], "largest_at": largest}
    return row


def _grid_cause(old: Cells, new: Cells) -> str:
    before, after = (f"{cells.footer.layout} in {cells.footer.crs}" for cells in (old, new))
    return "the boundary or the zones were redrawn" if before == after else f"grid: {before} → {after}"


def _cause(old: Cells, new: Cells, entry: Indicator | None) -> str:
    """The most telling difference between the two provenances."""
    if entry is None:
        return _grid_cause(old, new)
    source = entry.source
    before, after = (cells.footer.records.get(entry.column) for cells in (old, new))
    if before is None or after is None:
        return f"the column is only in {'A' if before else 'B'}"
    if before.status.has_data != after.status.has_data:
        return f"{source}: {_state(before)} → {_state(after)}"
    if before.series != after.series:
        return f"{source}: series {before.series} → {after.series}"
    if before.sha256 != after.sha256:
        hashes = " → ".join((record.sha256 or "none")[:8] for record in (before, after))
        what = f"new content in {after.uri}" if before.uri == after.uri else f"{before.uri} → {after.uri}"
        return f"{source}: {what} (sha256 {hashes})"
    if old.footer.grid != new.footer.grid:
        return _grid_cause(old, new)
    if old.footer.recipes.get(source) != new.footer.recipes.get(source):
        return f"{source}: the same data, with other options or another release of urbangrid"
    return "no recorded input differs: a library changed, or a file was edited"


def _state(record: Record) -> str:
    return f"{record.status} ({record.uri if record.status.has_data else record.reason})"
