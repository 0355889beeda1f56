"""Models' answers, and the leaderboard that sets them beside the baselines."""

import io
import logging
import time
from dataclasses import asdict
from typing import Any

import dagster as dg
from PIL import Image

from assets import previews
from assets.benchmark.order import prepare
from assets.benchmark.tasks import BASELINES, GROUP, TASKS
from assets.common import WorkspaceResource, plain_failures
from urbangrid.benchmark import leaderboard, presentation
from urbangrid.benchmark.versions import Version
from urbangrid.config.benchmark import EvaluationSpec
from urbangrid.hashing import digest

ANSWERS = dg.AssetKey(["benchmark", "answers"])
LEADERBOARD = dg.AssetKey(["benchmark", "leaderboard"])
PROGRESS = logging.getLogger("urbangrid.evaluate")
_PROGRESS_EVERY_S = 10


@dg.asset(
    key=ANSWERS,
    deps=[TASKS],
    group_name=GROUP,
    code_version="1",
    config_schema=dg.Permissive(
        {"model": dg.Field(str, description="A name, NAME@URL or a project's model.")}
    ),
)
def answers(context: dg.AssetExecutionContext, workspace: WorkspaceResource) -> dg.MaterializeResult[None]:
    """One model's replies to the tasks. It takes the options of `urbangrid evaluate`, and resumes."""
    reported = time.monotonic()

    def report(done: int) -> None:
        nonlocal reported
        if time.monotonic() - reported > _PROGRESS_EVERY_S:
            reported = time.monotonic()
            for log in (context.log, PROGRESS):
                log.info(f"{done:,} of {len(evaluation.tasks):,} tasks answered")

    with plain_failures():
        evaluation = prepare(workspace, EvaluationSpec.parse(context.op_execution_context.op_config))
        tally = evaluation.run(report)
    run = evaluation.answers.run
    counts: dict[str, Any] = asdict(tally) | {"refused": len(tally.refused)}
    return dg.MaterializeResult(
        data_version=dg.DataVersion(digest(run.id, sorted(evaluation.answers.rows))),
        metadata={
            "path": dg.MetadataValue.path(workspace.store.locate(run.file)),
            "model": run.label,
            **counts,
            **({"refusal": tally.refused[0]} if tally.refused else {}),
        },
    )


@dg.asset(
    key=LEADERBOARD,
    deps=[BASELINES, ANSWERS, dg.AssetKey(["training", "answers"])],
    group_name=GROUP,
    code_version=leaderboard.CODE_VERSION,
    kinds={"parquet"},
)
def board(workspace: WorkspaceResource) -> dg.MaterializeResult[None]:
    """Every baseline and evaluated model on the test tasks, with intervals and skill."""
    store = workspace.store
    with plain_failures(), store.lock(leaderboard.LEADERBOARD_FILE):
        published = presentation.publish(store, leaderboard.Contest(Version.current(store)).scores())
    return dg.MaterializeResult(
        data_version=dg.DataVersion(digest(published.markdown)),
        metadata={
            "path": dg.MetadataValue.path(store.locate(leaderboard.LEADERBOARD_FILE)),
            "leaderboard": dg.MetadataValue.md(published.markdown),
            **{
                f"{kind} skill": previews.picture(Image.open(io.BytesIO(content)), "")
                for kind, content in published.plots.items()
            },
        },
    )
