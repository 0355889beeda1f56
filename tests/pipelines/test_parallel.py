"""Builds on several of this machine's cores."""

import psutil
import pytest

from tests.support.processes import family_of, wait_for
from tests.support.projects import urbangrid
from tests.support.towns import clean_tables, start_build, tables, towns
from urbangrid.store import Store

pytestmark = pytest.mark.slow


def test_years_that_are_measured_ahead_give_the_same_bytes(tmp_path):
    config = towns(tmp_path, years=range(2018, 2023))
    build = start_build(config, "--workers", 2)
    assert build.wait() == 0, build.stderr.read()
    assert tables(tmp_path / "out") == clean_tables(config)


def held_build(config, store):
    """Its own process waits at city `a`, until the other one has published the first year of `b`."""
    build = start_build(config, "--workers", 2)
    wait_for(lambda: store.exists("provenance/b/2020.parquet"))
    [worker] = [process for process in family_of(build) if "--multiprocessing-fork" in process.cmdline()]
    return build, worker


def test_the_city_of_a_killed_worker_is_taken_up_again(tmp_path):
    config, store = towns(tmp_path, "ab"), Store(tmp_path / "out")
    with store.lock("a", 2020), store.lock("b", 2021):
        build, worker = held_build(config, store)
        worker.kill()
    errors = build.communicate()[1]
    assert build.returncode == 0, errors
    assert "building b died" in errors
    assert tables(store.url) == clean_tables(config)


def test_a_killed_build_takes_its_workers_with_it(tmp_path):
    config, store = towns(tmp_path, "ab"), Store(tmp_path / "out")
    with store.lock("a", 2020), store.lock("b", 2021):
        build, worker = held_build(config, store)
        build.kill()
        wait_for(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
    assert urbangrid("build", config).code == 0
    assert tables(store.url) == clean_tables(config)
