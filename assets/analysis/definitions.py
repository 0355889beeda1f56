"""The analysts' assets. They read what is published, which is only what passed its checks."""

import hashlib

import dagster as dg
import pyarrow.compute as pc

from assets import previews
from assets.analysis.edges import measure_edges
from assets.common import WorkspaceResource, plain_failures
from assets.indicators import INDICATORS
from urbangrid.analysis import summaries
from urbangrid.analysis.documents import publish_documents
from urbangrid.analysis.published import Published
from urbangrid.errors import InputError
from urbangrid.hashing import digest
from urbangrid.report import page
from urbangrid.store import parquet_bytes

GROUP = "analysis"
WARNINGS = "warnings"
DOCUMENTS = dg.AssetKey(["analysis", "documents"])
SUMMARIES = dg.AssetKey(["analysis", "summaries"])
REPORT = dg.AssetKey(["analysis", "report"])


@dg.asset(key=DOCUMENTS, deps=[INDICATORS], group_name=GROUP, code_version="1", kinds={"markdown"})
def documents(workspace: WorkspaceResource) -> dg.MaterializeResult[None]:
    """The data dictionary, and the credit and licence of every source that was used."""
    with plain_failures():
        files = publish_documents(Published(workspace.store))
    return dg.MaterializeResult(
        data_version=dg.DataVersion(digest(files)),
        metadata={name: dg.MetadataValue.md(content.decode()) for name, content in files.items()},
    )


@dg.asset(
    key=SUMMARIES, deps=[INDICATORS], group_name=GROUP, code_version=summaries.VERSION, kinds={"parquet"}
)
def city_summaries(workspace: WorkspaceResource) -> dg.MaterializeResult[None]:
    """Totals, means per resident, access, exposure and change, on cells clipped to each city's boundary."""
    store = workspace.store
    with plain_failures(), store.lock(summaries.SUMMARIES_FILE):
        published = Published(store)
        problems = measure_edges(workspace, published)
        table = summaries.summarize(published)
        store.publish(summaries.SUMMARIES_FILE, content := parquet_bytes(table))
    return dg.MaterializeResult(
        data_version=dg.DataVersion(hashlib.sha256(content).hexdigest()),
        metadata={
            "path": dg.MetadataValue.path(store.locate(summaries.SUMMARIES_FILE)),
            "dagster/row_count": len(table),
            "preview": previews.first_rows(table.filter(pc.is_valid(table["value"])), 10),
            WARNINGS: dg.MetadataValue.json([f"edge cells are counted whole in {text}" for text in problems]),
        },
    )


def report_asset(results: list[dg.AssetKey]) -> dg.AssetsDefinition:
    """`results` are the benchmark's and the profile's scores, which the report shows where they exist."""

    @dg.asset(
        key=REPORT,
        deps=[INDICATORS, SUMMARIES, *results],
        group_name=GROUP,
        code_version=page.VERSION,
        kinds={"html"},
        description="One page that works from disk: maps, cities, coverage, the leaderboard and profiling.",
    )
    def report(workspace: WorkspaceResource) -> dg.MaterializeResult[None]:
        store = workspace.store
        with plain_failures(), store.lock(page.REPORT_FILE):
            if not store.exists(summaries.SUMMARIES_FILE):
                raise InputError(f"materialize {SUMMARIES.to_user_string()} first")
            made = page.render(Published(store), store.read_table(summaries.SUMMARIES_FILE))
            store.publish(page.REPORT_FILE, made.html)
        return dg.MaterializeResult(
            data_version=dg.DataVersion(hashlib.sha256(made.html).hexdigest()),
            metadata={
                "path": dg.MetadataValue.path(store.locate(page.REPORT_FILE)),
                "bytes": len(made.html),
                WARNINGS: dg.MetadataValue.json(made.warnings),
            },
        )

    return report
