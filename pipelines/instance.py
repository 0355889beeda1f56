"""The Dagster instance in which an output's runs are recorded."""

import os
import shutil
import socket
from pathlib import Path

import dagster as dg
import psutil

from assets.build.workspace import Workspace
from assets.common import YEARS
from urbangrid.errors import InputError
from urbangrid.store import Store

_PROCESS_TAG = "urbangrid/process"


def dagster_home(store: Store) -> Path:
    """DAGSTER_HOME if it is set, else the output's own."""
    if given := os.environ.get("DAGSTER_HOME"):
        if not Path(given).expanduser().is_dir():
            raise InputError(f"DAGSTER_HOME is {given}, which is not a folder")
        return Path(given).expanduser().absolute()
    return store.workspace / "dagster"


def open_instance(workspace: Workspace) -> dg.DagsterInstance:
    """The instance, with the project's years as partitions and no run left over from a killed build."""
    home = dagster_home(workspace.store)
    unready = home.with_name("dagster.unready")
    with workspace.store.lock("dagster home"):
        if not os.environ.get("DAGSTER_HOME") and (unready.exists() or not home.exists()):
            # The marker outlives a build that is killed while the databases are half made.
            unready.touch()
            shutil.rmtree(home, ignore_errors=True)
            home.mkdir()
            shutil.copy(Path(__file__).with_name("dagster.yaml"), home)
        instance = dg.DagsterInstance.from_config(str(home))
        instance.add_dynamic_partitions(str(YEARS.name), [str(year) for year in workspace.project.years])
        unready.unlink(missing_ok=True)
    unfinished = dg.RunsFilter(statuses=[dg.DagsterRunStatus.NOT_STARTED, dg.DagsterRunStatus.STARTED])
    for run in instance.get_runs(unfinished):
        if _has_died(run.tags.get(_PROCESS_TAG)):
            instance.report_run_failed(run, "The command that started this run was killed.")
            instance.event_log_storage.free_concurrency_slots_for_run(run.run_id)
    return instance


def process_tags() -> dict[str, str]:
    return {_PROCESS_TAG: f"{os.getpid()}@{socket.gethostname()}"}


def _has_died(process: str | None) -> bool:
    pid, _, host = (process or "").partition("@")
    return host == socket.gethostname() and not psutil.pid_exists(int(pid))
