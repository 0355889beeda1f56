"""A project that is small, but has every kind of heavy work: rasters, clipped lines and overlapping areas."""

import subprocess
import sys

import numpy as np

from tests.support.files import OsmMap, box, write_raster
from tests.support.projects import publish, write_project
from urbangrid.store import Store

COLUMNS = ["population", "road_length_km", "land_use_class", "land_use_diversity"]


def write_people(folder, year, seed):
    write_raster(folder / f"people_{year}.tif", np.random.default_rng(seed).uniform(10, 20, (10, 20)))


def towns(folder, names="a", years=(2020, 2021), **content):
    osm = OsmMap()
    osm.way((0, 510), (2000, 730), highway="residential")
    osm.area(100, 100, 1500, 900, landuse="residential")
    osm.area(700, 300, 1300, 600, leisure="park")
    for year in years:
        write_people(folder, year, seed=year)
    usual = {
        "years": list(years),
        "grid": {"cell_size": 250},
        "indicators": COLUMNS,
        "sources": {"population": "people_{year}.tif", "osm": osm.write(folder / "map.osm")},
        "cities": {name: {"boundary": box(2000)} for name in names},
    }
    return write_project(folder, **usual | content)


def tables(output):
    """The bytes of each published table, in a folder or a bucket."""
    store = Store(output)
    names = [name for folder in ("indicators", "provenance") for name in store.list_files(folder)]
    return {name: store.read_bytes(name) for name in names}


def clean_tables(config):
    """What one undisturbed process publishes. Call it before a cluster is configured."""
    return tables(publish(config, config.with_name("clean")))


def start_build(config, *flags, **options):
    command = [sys.executable, "-m", "pipelines", "build", config, *map(str, flags)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options)
