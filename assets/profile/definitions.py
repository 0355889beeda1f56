"""One Dagster asset for each stage."""

import dagster as dg

from assets import previews
from assets.common import WorkspaceResource, plain_failures
from assets.profile.profiling import Profiling
from assets.profile.stages import STAGES, Stage
from urbangrid.profile import files
from urbangrid.training.results import AGENTS, URBANCLIP, URBANVLP

_PREVIEW_ROWS = 40
# Where these exist, their opinions join the table.
_TRAINED = [dg.AssetKey(["training", name]) for name in (AGENTS, URBANCLIP, URBANVLP)]


def stage_key(name: str) -> dg.AssetKey:
    return dg.AssetKey(f"profile_{name}")


def profile_assets() -> list[dg.AssetsDefinition]:
    return list(map(_asset, STAGES.values()))


def _asset(stage: Stage) -> dg.AssetsDefinition:
    @dg.asset(
        key=stage_key(stage.name),
        deps=[*map(stage_key, stage.needs), *(_TRAINED if stage.name == "predictions" else ())],
        group_name="profile",
        code_version=stage.version,
        kinds={"parquet"},
        description=stage.description,
    )
    def materialize(workspace: WorkspaceResource) -> dg.MaterializeResult[None]:
        with plain_failures():
            record = stage.materialize(Profiling(workspace))
        first = record["files"][0]
        metadata = record["facts"] | {"path": dg.MetadataValue.path(workspace.store.locate(first))}
        metadata |= {key: dg.MetadataValue.json(record[key]) for key in ("notes", "credits") if record[key]}
        if first in (files.LABELS, files.PREDICTIONS, files.SCORES):
            rows = workspace.store.read_table(first).slice(0, _PREVIEW_ROWS if first == files.SCORES else 5)
            metadata |= {"preview": previews.markdown_table(rows.to_pylist())} if len(rows) else {}
        return dg.MaterializeResult(data_version=dg.DataVersion(record["version"]), metadata=metadata)

    return materialize
