"""Read a build's first OSM file on another core while Dagster loads, as both take seconds.

The columns are staged just as the assets would stage them, and the assets then find them ready.
"""

import multiprocessing
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from assets.build.partition import Partition
from assets.build.workspace import Workspace

_SLOW_SOURCES = ("osm", "land_use", "buildings")


@contextmanager
def head_start(partition: Partition, sources: Sequence[str]) -> Iterator[None]:
    # Downloads wait for their asset, which holds the provider's pool.
    local = [source for source in sources if source in _SLOW_SOURCES and partition.plan(source).size == 0]
    # A new interpreter would take as long to start as there is to gain, and forking is safe only on Linux.
    if not local or sys.platform != "linux":
        yield
        return
    child = multiprocessing.get_context("fork").Process(target=_stage, args=(partition, local))
    child.start()
    try:
        yield
    finally:
        child.kill()
        child.join()


def _stage(partition: Partition, sources: list[str]) -> None:
    def stage(source: str) -> None:
        # Each thread gets its own grid, since GEOS's prepared geometries are not thread-safe.
        own = Workspace(
            partition.project, replace=partition.workspace.replace, upgrade=partition.workspace.upgrade
        )
        Partition(own, partition.city, partition.year).stage(source)

    # The asset meets any fault again, and records it.
    with (
        suppress(Exception, KeyboardInterrupt),
        partition.store.lock(partition.city, partition.year),
        ThreadPoolExecutor(2) as threads,
    ):
        list(threads.map(stage, sources))
