"""Each city and year in a few figures: one row for each indicator and statistic."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely

from urbangrid.analysis.clipping import WHOLLY_INSIDE, clippable, read_clipped
from urbangrid.analysis.published import Cells, Published
from urbangrid.catalog import SEARCH_RADIUS_M, Indicator
from urbangrid.geodesy import Floats
from urbangrid.measurement import Footer

SUMMARIES_FILE = "analysis/summaries.parquet"
VERSION = "1"

WHO_2021_UGM3 = {"no2_ugm3": 10, "pm25_ugm3": 5}
REACH_KM = {"share_within_500m": 0.5, "share_within_1km": 1}
MAX_POPULATION_GAP_YEARS = 5
CLIPPED, WHOLE = "clipped", "whole cells"

STATISTICS = {
    "total": "Total",
    "area_mean": "Mean by area",
    "population_mean": "Mean per resident",
    "share_within_500m": "Residents within 500 m",
    "share_within_1km": "Residents within 1 km",
    "share_above_who": "Residents above the WHO 2021 guideline",
    "gini": "Inequality among residents (Gini)",
}
SCHEMA = pa.schema(
    {
        "city": pa.string(),
        "year": pa.int64(),
        **dict.fromkeys(("indicator", "statistic"), pa.string()),
        "value": pa.float64(),
        "unit": pa.string(),
        "change": pa.float64(),
        "since": pa.int64(),
        "coverage": pa.float64(),
        "basis": pa.string(),
        "population_year": pa.int64(),
        **dict.fromkeys(("series", "reason"), pa.string()),
        **dict.fromkeys(("provisional", "synthetic"), pa.bool_()),
    }
)
_SHARE = "share, 0-1"
# Past this, a change would mostly tell of ground that the source gained or lost.
_COVERAGE_DRIFT = 0.02

Row = dict[str, Any]


@dataclass
class Inside:
    """A city and year by cell id, with the clipped values in place of the edge cells' own."""

    cells: Cells
    values: pd.DataFrame
    unclipped: set[str]

    @classmethod
    def of(cls, published: Published, cells: Cells) -> "Inside":
        values = cells.frame.drop(columns="geometry").set_index("cell_id")
        if (values["inside_share"] >= WHOLLY_INSIDE).all():
            return cls(cells, values, set())
        sources = clippable(cells.footer, published.catalog)
        clipped = read_clipped(published.store, cells.city, cells.year, cells.footer, sources)
        for column in clipped:
            values.loc[clipped.index, column] = clipped[column]
        return cls(cells, values, set(sources) - set(clipped))


@dataclass
class Residents:
    people: pd.Series
    year: int
    series: str | None
    clipped: bool
    provisional: bool


def summarize(published: Published) -> pa.Table:
    rows = []
    for city in published.cities:
        # Two passes, so that only one year's columns are in memory at a time.
        populated = [key for key, footer in published.footers.items() if key[0] == city and _counts(footer)]
        residents = [_residents(Inside.of(published, published.read(*key))) for key in populated]
        firsts: dict[tuple[object, ...], list[Row]] = {}
        for cells in published.of_city(city):
            for row in _rows(Inside.of(published, cells), published.catalog, _nearest(residents, cells.year)):
                _add_change(row, firsts)
                rows.append(row)
    return pa.Table.from_pylist(rows, SCHEMA)


def gini(values: Floats, weights: Floats) -> float:
    """Half the mean difference between two people over the mean; 0 where everyone has the same."""
    order = np.argsort(values)
    values, weights = values[order], weights[order] / weights.sum()
    rank = np.cumsum(weights) - weights / 2
    mean = values @ weights
    return max(float(2 * (values * rank) @ weights / mean - 1), 0) if mean else 0


def _counts(footer: Footer) -> bool:
    return footer.records["population"].status.has_data


def _residents(inside: Inside) -> Residents:
    record, clipped = inside.cells.footer.records["population"], "population" not in inside.unclipped
    return Residents(
        inside.values["population"], inside.cells.year, record.series, clipped, record.provisional
    )


def _nearest(residents: list[Residents], year: int) -> Residents | None:
    near = [found for found in residents if abs(found.year - year) <= MAX_POPULATION_GAP_YEARS]
    return min(near, key=lambda found: abs(found.year - year), default=None)


def _rows(inside: Inside, catalog: dict[str, Indicator], residents: Residents | None) -> Iterator[Row]:
    cells, table = inside.cells, inside.values
    area = (table["area_km2"] * table["inside_share"]).to_numpy()
    people = residents.people.reindex(table.index).fillna(0).to_numpy() if residents else area * 0
    overlap = "zones overlap, so they do not add up to the city" if _overlaps(cells) else None
    unpeopled = (
        "nobody lives in the cells that have a value"
        if residents
        else f"no population within {MAX_POPULATION_GAP_YEARS} years to weight by"
    )
    for column in cells.measured:
        if (entry := catalog.get(column)) is None or entry.dtype == "string" or entry.auxiliary:
            continue
        record = cells.footer.records[column]
        for statistic, unit in _statistics(entry).items():
            values = table[column].to_numpy()
            if statistic in (*REACH_KM, "gini"):
                # Where OSM covers a cell, null means out of reach: those people are the worst off.
                values = np.where(np.isnan(values) & (table["osm_share"] > 0), SEARCH_RADIUS_M / 1000, values)
            known = ~np.isnan(values)
            by_people = statistic not in ("total", "area_mean")
            weights = people if by_people else area
            weighing = residents if by_people else None
            reason = overlap or (
                None if weights[known].sum() else unpeopled if by_people else "no cell has a value"
            )
            yield {
                "city": cells.city,
                "year": cells.year,
                "indicator": column,
                "statistic": statistic,
                "value": None if reason else _value(statistic, column, values[known], weights[known]),
                "unit": unit,
                "coverage": weights[known].sum() / weights.sum() if weights.sum() else None,
                "basis": WHOLE
                if column in inside.unclipped or (weighing and not weighing.clipped)
                else CLIPPED,
                "population_year": weighing and weighing.year,
                "series": record.series,
                "population_series": weighing and weighing.series,
                "reason": reason,
                "provisional": record.provisional or bool(weighing and weighing.provisional),
                "synthetic": record.synthetic,
            }


def _statistics(entry: Indicator) -> dict[str, str]:
    """Those that make sense for an indicator, with their units."""
    if entry.additive:
        return {"total": entry.unit}
    statistics = dict.fromkeys(("area_mean", "population_mean"), entry.unit)
    if entry.column in WHO_2021_UGM3:
        statistics["share_above_who"] = _SHARE
    if entry.domain == "accessibility":
        statistics |= dict.fromkeys(REACH_KM, _SHARE) | {"gini": "index, 0-1"}
    return statistics


def _value(statistic: str, column: str, values: Floats, weights: Floats) -> float:
    if statistic == "total":
        return float(values.sum())
    if statistic == "gini":
        return gini(values, weights)
    if statistic == "share_above_who":
        return float(np.average(values > WHO_2021_UGM3[column], weights=weights))
    if statistic in REACH_KM:
        return float(np.average(values <= REACH_KM[statistic], weights=weights))
    return float(np.average(values, weights=weights))


def _overlaps(cells: Cells) -> bool:
    if not cells.footer.layout.startswith("zones"):
        return False
    polygons = shapely.make_valid(cells.polygons)
    return bool(shapely.area(polygons).sum() > shapely.union_all(polygons).area * 1.001)


def _add_change(row: Row, firsts: dict[tuple[object, ...], list[Row]]) -> None:
    """Against the first year that was measured alike: the same series, basis and ground."""
    if row["value"] is None:
        return
    alike = tuple(row[key] for key in ("indicator", "statistic", "series", "population_series", "basis"))
    earlier = firsts.setdefault(alike, [])
    if first := next((r for r in earlier if abs(r["coverage"] - row["coverage"]) <= _COVERAGE_DRIFT), None):
        row |= {"since": first["year"], "change": row["value"] - first["value"]}
    else:
        earlier.append(row)
