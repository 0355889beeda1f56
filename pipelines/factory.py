"""Dagster definitions from a project file. The command line and the UI both run these."""

from collections.abc import Callable

import dagster as dg

from assets.build.workspace import Workspace
from assets.common import YEARS, WorkspaceResource
from assets.grid import grid_asset
from assets.imagery import imagery_assets
from assets.indicators import indicators_asset
from assets.measures import measure_assets
from pipelines import analysis, benchmark, profile, training

GRIDS_JOB = "build_grids"
BUILD_JOB = "build_indicators"


def build_definitions(open_workspace: Callable[[], Workspace]) -> dg.Definitions:
    """`open_workspace` is called for each run, so that a running server sees edits to the project."""
    project = open_workspace().project
    grid = grid_asset(project)
    yearly = [*imagery_assets(project), *measure_assets(project), indicators_asset(project)]
    core = dg.Definitions(
        assets=[grid, *yearly],
        jobs=[
            dg.define_asset_job(GRIDS_JOB, [grid], description="Resolve and pin a city's grid."),
            dg.define_asset_job(BUILD_JOB, yearly, description="Build what is stale in a city and year."),
        ],
        sensors=[project_years],
        resources={"workspace": dg.ResourceDefinition(lambda _: open_workspace())},
        # Starting an interpreter for each step costs more than most steps do.
        executor=dg.in_process_executor,
    )
    parts = (benchmark, profile, training, analysis)
    return dg.Definitions.merge(core, *(part.definitions(project) for part in parts))


@dg.sensor(default_status=dg.DefaultSensorStatus.RUNNING, minimum_interval_seconds=30)
def project_years(context: dg.SensorEvaluationContext, workspace: WorkspaceResource) -> dg.SensorResult:
    """Makes a partition of each year that is added to the project file."""
    known = context.instance.get_dynamic_partitions(str(YEARS.name))
    new = [str(year) for year in workspace.project.years if str(year) not in known]
    if not new:
        return dg.SensorResult(skip_reason="Every year of the project file is a partition.")
    return dg.SensorResult(dynamic_partitions_requests=[YEARS.build_add_request(new)])
