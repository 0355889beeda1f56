"""The benchmark's assets and jobs."""

import dagster as dg

from assets.benchmark.results import ANSWERS, LEADERBOARD, answers, board
from assets.benchmark.tasks import BASELINES, EXPORTS, TASKS, baseline_answers, exports, tasks
from urbangrid.config import Project

BENCHMARK_JOB = "build_benchmark"
EVALUATE_JOB = "evaluate_model"
EXPORT_JOB = "export_benchmark"


def definitions(project: Project) -> dg.Definitions:
    # Answers may cost money, so no job that builds the benchmark includes them.
    jobs = {
        BENCHMARK_JOB: ([TASKS, BASELINES, LEADERBOARD], "Draw the tasks, fit the baselines and score them."),
        EVALUATE_JOB: ([ANSWERS, LEADERBOARD], "Put the tasks to the model that the run's config names."),
        EXPORT_JOB: ([EXPORTS], "Write the tasks for use elsewhere."),
    }
    return dg.Definitions(
        assets=[tasks, baseline_answers, answers, board, exports],
        jobs=[dg.define_asset_job(name, keys, description=text) for name, (keys, text) in jobs.items()],
    )
