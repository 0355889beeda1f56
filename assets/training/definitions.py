"""One Dagster asset for each stage."""

import io
from typing import Any

import dagster as dg
from PIL import Image

from assets import previews
from assets.common import WorkspaceResource, plain_failures
from assets.training.cards import CODE_VERSION
from assets.training.launch import materialize
from assets.training.stages import STAGES, Stage
from urbangrid.config import Project
from urbangrid.training.results import CURVES_PLOT, SCORES, Result

GROUP = "training"
POOL = "gpu"


def stage_key(name: str) -> dg.AssetKey:
    return dg.AssetKey([GROUP, name])


def stages_of(project: Project) -> list[Stage]:
    return [stage for stage in STAGES.values() if project.profile or stage.reads != "profile"]


def training_assets(project: Project) -> list[dg.AssetsDefinition]:
    return [_asset(stage, project) for stage in stages_of(project)]


def _asset(stage: Stage, project: Project) -> dg.AssetsDefinition:
    # GPUs cost money, so new data starts only the stages that the project file lists.
    opted_in = set(stage.goes_with) & set(project.training.automatic)

    @dg.asset(
        key=stage_key(stage.name),
        deps=list(map(dg.AssetKey.from_user_string, stage.needs)),
        group_name=GROUP,
        pool=POOL,
        code_version=CODE_VERSION,
        kinds={"pytorch", "huggingface"},
        description=stage.description,
        automation_condition=_on_new_data(stage) if opted_in else None,
    )
    def run(context: dg.AssetExecutionContext, workspace: WorkspaceResource) -> dg.MaterializeResult[None]:
        with plain_failures():
            result = materialize(context, workspace, stage)
        return dg.MaterializeResult(data_version=dg.DataVersion(result.id), metadata=_metadata(result))

    return run


def _on_new_data(stage: Stage) -> dg.AutomationCondition[Any]:
    """Eager, but it waits only for its first input: the agents need no GRPO model."""
    condition = dg.AutomationCondition
    lacks_input = condition.any_deps_missing().allow(dg.AssetSelection.assets(stage.needs[0]))
    return condition.eager().replace("any_deps_missing", lacks_input)


def _metadata(result: Result) -> dict[str, Any]:
    from urbangrid.training.card_page import markdown_table
    from urbangrid.training.tables import published_cells

    store, card = result.store, result.card
    metadata = card.model_dump(include={"base_model", "corpus_hash", "seed", "synthetic"}) | result.facts
    metadata["path"] = dg.MetadataValue.path(store.locate(result.folder))
    if store.exists(result.file(SCORES)):
        return metadata | {"scores": dg.MetadataValue.md(markdown_table(published_cells(result)))}
    plot = Image.open(io.BytesIO(store.read_bytes(result.file(CURVES_PLOT))))
    return metadata | {"curves": previews.picture(plot, "")}
