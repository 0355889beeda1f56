"""The published table of indicators, and its checks."""

import hashlib
import warnings
from collections.abc import Iterator

import dagster as dg

from assets import previews
from assets.common import WorkspaceResource, by_city_and_year, locked_partition
from assets.grid import GRID
from assets.measures import measure_key
from urbangrid.checks import CHECKS, Check
from urbangrid.config import Project
from urbangrid.errors import CheckError
from urbangrid.store import FORMAT_VERSION
from urbangrid.tables import GRID_SCHEMA

INDICATORS = dg.AssetKey("indicators")
PROVIDERS_ANSWERED = Check(
    "providers_answered", "No provider failed; the next build retries one that did.", False
)


def indicators_asset(project: Project) -> dg.AssetsDefinition:
    partitions = by_city_and_year(project)
    columns = [dg.TableColumn(name, str(kind), text) for name, (kind, text) in GRID_SCHEMA.items()]
    # Only checks with partitions keep a result for each city and year.
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
        check_specs = [
            dg.AssetCheckSpec(
                check.name,
                asset=INDICATORS,
                description=check.description,
                blocking=check.blocking,
                partitions_def=partitions,
            )
            for check in (*CHECKS, PROVIDERS_ANSWERED)
        ]

    @dg.asset(
        key=INDICATORS,
        deps=[
            GRID,
            *{entry.source: measure_key(entry.source) for entry in project.catalog.values()}.values(),
        ],
        group_name="published",
        partitions_def=partitions,
        code_version=str(FORMAT_VERSION),
        check_specs=check_specs,
        kinds={"parquet"},
        description="GeoParquet with a row per cell and every indicator, with provenance. It measures any "
        "source that is stale, and is published only if its blocking checks pass.",
        metadata={
            "dagster/column_schema": dg.TableSchema(
                columns + previews.schema_columns(project.catalog.values())
            )
        },
    )
    def indicators(
        context: dg.AssetExecutionContext, workspace: WorkspaceResource
    ) -> Iterator[dg.MaterializeResult[None] | dg.AssetCheckResult]:
        with locked_partition(context, workspace) as partition:
            draft = partition.assemble()
            failures = [f"{source}: {reason}" for source, reason in draft.failures.items()]
            results = [_result(*found) for found in (draft.problems | {PROVIDERS_ANSWERED: failures}).items()]
            if draft.blockers:
                yield from results
                raise CheckError(f"not published: {'; '.join(draft.blockers)}")
            content = partition.publish(draft)
        yield dg.MaterializeResult(
            data_version=dg.DataVersion(hashlib.sha256(content).hexdigest()),
            check_results=results,
            metadata={
                "path": dg.MetadataValue.path(workspace.store.locate(partition.file)),
                "dagster/row_count": len(draft.table),
                "synthetic": workspace.project.cities[partition.city].synthetic,
                **previews.map_of_first(partition.grid, draft.table, workspace.project.catalog.values()),
                "preview": previews.first_rows(draft.table),
                "provenance": previews.statuses(draft.footer.records.values()),
            },
        )

    return indicators


def _result(check: Check, problems: list[str]) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        check_name=check.name,
        passed=not problems,
        severity=dg.AssetCheckSeverity.ERROR if check.blocking else dg.AssetCheckSeverity.WARN,
        metadata={"problems": dg.MetadataValue.json(problems)},
    )
