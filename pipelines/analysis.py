"""The analysts' assets and job."""

import dagster as dg

from assets.analysis.definitions import city_summaries, documents, report_asset
from assets.benchmark.results import LEADERBOARD
from assets.profile.definitions import stage_key
from urbangrid.config import Project

REPORT_JOB = "build_report"


def definitions(project: Project) -> dg.Definitions:
    results = [LEADERBOARD, *([stage_key("scores")] if project.profile else [])]
    assets = [documents, city_summaries, report_asset(results)]
    job = dg.define_asset_job(REPORT_JOB, assets, description="Summarize the cities and draw the report.")
    return dg.Definitions(assets=assets, jobs=[job])
