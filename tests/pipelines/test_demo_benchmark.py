import subprocess
import sys

import pandas as pd
import pytest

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
def test_the_demo_builds_every_kind_of_task_and_a_leaderboard_without_torch(tmp_path):
    subprocess.run([sys.executable, "-c", WITHOUT_TORCH, "demo", "--output", tmp_path], check=True)
    board = pd.read_parquet(tmp_path / "benchmark/leaderboard.parquet")
    assert set(board["task"]) == {"estimate", "forecast", "trend"}
    assert board["synthetic"].all()
    assert (board.query("model == 'boosting' and indicator == 'building_coverage'")["skill"] > 0).sum() == 3
