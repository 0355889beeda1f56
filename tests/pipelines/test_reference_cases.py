"""`urbangrid build` on real data, against values that were computed independently."""

import numpy as np
import pandas as pd
import pytest

from tests.support.projects import indicators, provenance, urbangrid

# Readers differ on broken OSM polygons.
LENIENT = ("land_use_", "building_")


@pytest.mark.parametrize("case", ["monaco", "europe", "california"])
def test_build_agrees_with_expected_values(reference, tmp_path, case):
    reply = urbangrid("build", reference / "cases" / f"{case}.yaml", "--output", tmp_path)
    assert reply.code == 0, reply.err
    built = indicators(tmp_path).set_index(["city", "year", "cell_id"]).sort_index()
    expected = pd.read_csv(reference / "expected" / f"{case}.csv", dtype={"value": str})
    records = provenance(tmp_path)
    disagreements = []
    for (city, year, column), rows in expected.groupby(["city", "year", "indicator"]):
        table = built.loc[city, year]
        assert sorted(table.index) == sorted(rows["cell_id"])
        assert records.loc[(city, year, column), "status"] in ("ok", "partial")
        ours, theirs = table.loc[rows["cell_id"], column].to_numpy(float), rows["value"].to_numpy(float)
        slack = 0 if column == "land_use_class" else 0.005
        wrong = ~np.isclose(ours, theirs, rtol=slack, atol=slack, equal_nan=True)
        allowed = max(1, int(0.02 * len(rows))) if column.startswith(LENIENT) else 0
        if wrong.sum() > allowed:
            disagreements.append((city, year, column, ours[wrong][:3], theirs[wrong][:3], wrong.sum()))
    assert not disagreements, "\n".join(map(str, disagreements))
