import subprocess
import sys

import pandas as pd
import pytest

from urbangrid.catalog import CATALOG

# Exits with 0 only if the command did, and torch was never imported.
WITHOUT_TORCH = """
import sys
from pipelines.cli import main
try:
    main()
except SystemExit as stop:
    sys.exit(stop.code or "torch" in sys.modules)
"""


@pytest.mark.slow
def test_the_demo_builds_indicators_tasks_and_profiles_without_torch(tmp_path):
    subprocess.run([sys.executable, "-c", WITHOUT_TORCH, "demo", "--output", tmp_path], check=True)
    board = pd.read_parquet(tmp_path / "benchmark/leaderboard.parquet")
    assert set(board["task"]) == {"estimate", "forecast", "trend"}
    assert board["synthetic"].all()
    assert (board.query("model == 'boosting' and indicator == 'building_coverage'")["skill"] > 0).sum() == 3
    assert pd.read_parquet(tmp_path / "profile/predictions.parquet")["synthetic"].all()

    records = pd.read_parquet(tmp_path / "provenance")
    assert (records["synthetic"] == records["city"].str.startswith("synthetic-")).all()
    helsinki = records.query("city == 'helsinki' and status == 'ok'")
    assert set(zip(helsinki["year"], helsinki["series"], strict=True)) == {(2019, "OpenStreetMap")}
    towns = pd.read_parquet(tmp_path / "indicators").query("city != 'helsinki'")
    assert (
        towns[[column for column, entry in CATALOG.items() if not entry.model_labelled]].notna().any().all()
    )
