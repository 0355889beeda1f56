"""The tasks, what is fitted on them, and their exports."""

from collections import Counter
from collections.abc import Iterator

import dagster as dg

from assets import previews
from assets.common import WorkspaceResource, plain_failures
from assets.indicators import INDICATORS
from urbangrid.benchmark import baselines
from urbangrid.benchmark.drawing import draw_tasks
from urbangrid.benchmark.exports import EXPORTERS, export_folder
from urbangrid.benchmark.leaks import find_leaks
from urbangrid.benchmark.panel import load_panel
from urbangrid.benchmark.task import COLUMNS
from urbangrid.benchmark.versions import TASKS_FILE, Version
from urbangrid.errors import CheckError, InputError, unknown
from urbangrid.splits import SPLITS

GROUP = "benchmark"
TASKS = dg.AssetKey(["benchmark", "tasks"])
BASELINES = dg.AssetKey(["benchmark", "baselines"])
EXPORTS = dg.AssetKey(["benchmark", "exports"])

_Results = Iterator[dg.MaterializeResult[None] | dg.AssetCheckResult]


def _checked(problems: list[str]) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(passed=not problems, metadata={"problems": dg.MetadataValue.json(problems)})


@dg.asset(
    key=TASKS,
    deps=[INDICATORS],
    group_name=GROUP,
    code_version="1",
    kinds={"parquet"},
    check_specs=[
        dg.AssetCheckSpec(
            "nothing_leaks",
            asset=TASKS,
            blocking=True,
            description="No cell, block, image or ground is in two splits, training forecasts predate the "
            "test's, no task spans two series, and no prompt gives the asked value as the asked year's.",
        )
    ],
    metadata={
        "dagster/column_schema": dg.TableSchema(
            [dg.TableColumn(name, str(kind), text) for name, (kind, text) in COLUMNS.items()]
        )
    },
)
def tasks(workspace: WorkspaceResource) -> _Results:
    """Estimation, forecasting and trend tasks, split by spatial block. Each version is kept."""
    store, spec = workspace.store, workspace.project.benchmark
    with plain_failures(), store.lock(TASKS_FILE):
        panel = load_panel(store, workspace.project)
        if not (drawn := draw_tasks(panel, spec)):
            raise InputError(
                "no task can be made: estimates and trends need imagery, and forecasts need two years "
                "of one series"
            )
        if leaks := find_leaks(drawn, panel):
            yield _checked(leaks)
            raise CheckError(f"not published: {'; '.join(leaks)}")
        version = Version.publish(store, drawn, panel, spec)
    counts = Counter((*task.group, task.split) for task in drawn)
    groups = dict.fromkeys(task.group for task in drawn)
    yield dg.MaterializeResult(
        data_version=dg.DataVersion(version.id),
        check_results=[_checked([])],
        metadata={
            "path": dg.MetadataValue.path(store.locate(TASKS_FILE)),
            "dagster/row_count": len(drawn),
            "version": version.id,
            "tasks": previews.markdown_table(
                [group._asdict() | {split: counts[*group, split] for split in SPLITS} for group in groups]
            ),
            "example": dg.MetadataValue.text(drawn[0].prompt),
        },
    )


@dg.asset(
    key=BASELINES,
    deps=[TASKS],
    group_name=GROUP,
    code_version=baselines.CODE_VERSION,
    kinds={"scikitlearn"},
    check_specs=[
        dg.AssetCheckSpec(
            "no_hindsight",
            asset=BASELINES,
            blocking=True,
            description="Each forecaster was fitted and chosen on years before the one that it is asked for.",
        )
    ],
)
def baseline_answers(workspace: WorkspaceResource) -> _Results:
    """Naive and learned baselines' answers to the test tasks."""
    store, spec = workspace.store, workspace.project.benchmark
    with plain_failures(), store.lock(TASKS_FILE):
        version = Version.current(store)
        table = baselines.fit_baselines(version, load_panel(store, workspace.project), spec)
        if problems := baselines.hindsight(version, table):
            yield _checked(problems)
            raise CheckError(f"not published: {'; '.join(problems)}")
        baselines.publish_baselines(version, table)
    yield dg.MaterializeResult(
        data_version=dg.DataVersion(baselines.recipe_of(table)),
        check_results=[_checked([])],
        metadata={
            "path": dg.MetadataValue.path(store.locate(baselines.BASELINES_FILE)),
            "dagster/row_count": len(table),
            "baselines": ", ".join(table["model"].unique().to_pylist()),
            **({"need the ml extra": ", ".join(baselines.NEURAL)} if baselines.lacks_torch(spec) else {}),
        },
    )


class ExportConfig(dg.Config):
    formats: list[str] = list(EXPORTERS)  # noqa: RUF012


@dg.asset(key=EXPORTS, deps=[TASKS], group_name=GROUP, code_version="1", kinds={"huggingface", "json"})
def exports(config: ExportConfig, workspace: WorkspaceResource) -> dg.MaterializeResult[None]:
    """The tasks as UrbanWell's JSON, and as a Hugging Face dataset with the images that may be passed on."""
    with plain_failures():
        version = Version.current(workspace.store)
        for kind in config.formats:
            if kind not in EXPORTERS:
                raise InputError(unknown("format", kind, EXPORTERS))
            EXPORTERS[kind](version, export_folder(version, kind))
    return dg.MaterializeResult(
        data_version=dg.DataVersion(version.id),
        metadata={
            kind: dg.MetadataValue.path(workspace.store.locate(export_folder(version, kind)))
            for kind in config.formats
        },
    )
