from dataclasses import replace

import numpy as np
import pytest
import shapely

from tests.support.panels import growing_town
from urbangrid.benchmark.leaks import find_leaks
from urbangrid.grid.layouts import Hexagons, Squares
from urbangrid.imagery.chips import Frame


def splits(tasks):
    return {(task.city, task.cell_id): task.split for task in tasks}


def test_a_cell_keeps_one_split_over_years_and_as_the_store_grows(tmp_path):
    panels = growing_town(tmp_path, street=0)
    before = panels.tasks()
    assert len({(task.cell_id, task.split) for task in before}) == len(panels.grids["town"])
    assert set(splits(before).values()) == {"train", "val", "test"}
    panels.city("added", lon=9)
    for year in (2020, 2021):
        for city in panels.cities:
            panels.values(city, year, population=1.0)
    assert splits(before).items() <= splits(panels.tasks()).items()


def test_held_out_cities_are_all_test(panels):
    for name, lon in (("seen", 10), ("unseen", 11)):
        panels.city(name, lon)
        for year in (2018, 2019, 2020):
            panels.values(name, year, population=1.0)
    tasks = panels.tasks(held_out_cities="Unseen")
    assert [task.split for task in tasks if task.city == "unseen"] == ["test"] * len(panels.grids["unseen"])
    assert find_leaks(tasks, panels.panel) == []


@pytest.mark.parametrize("layouts", [[Hexagons(8)], [Squares(1280), Squares(1000)]])
def test_overlapping_chips_are_never_in_two_splits(panels, layouts):
    frames = {}
    for number, layout in enumerate(layouts):
        panels.city(name := f"town{number}", layout=layout)
        panels.values(name, 2020, population=1.0)
        panels.images(name, 2020)
        grid = panels.grids[name]
        for cell_id, cell in zip(grid.ids, grid.cells, strict=True):
            frames[name, cell_id] = shapely.box(*Frame.around(cell, grid.crs, 256).bounds)
    used = splits(panels.tasks(block_size_m=4000))
    chips, split = np.array([frames[cell] for cell in used]), np.array(list(used.values()))
    first, second = np.nonzero(shapely.area(shapely.intersection(chips[:, None], chips)) > 2000)
    assert (first != second).any()
    assert len(set(split)) > 1
    assert (split[first] == split[second]).all()


def test_a_photo_that_many_cells_have_is_shown_only_in_the_test(panels):
    panels.city("town")
    panels.values("town", 2020, population=1.0)
    panels.images(
        "town", 2020, street=1, change=lambda cell, kind, _: {"mark": 0} if kind == "street" else {}
    )
    assert {task.split for task in panels.tasks() if "street" in task.image_kinds} == {"test"}


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    panels = growing_town(tmp_path_factory.mktemp("town"), street=0)
    return panels.tasks(), panels.panel


@pytest.mark.parametrize(
    ("spoil", "finding"),
    [
        (lambda train, test: replace(test, task="estimate", split="train", images=()), "cells in two splits"),
        (lambda train, test: replace(train, images=test.images), "images in two splits"),
        (lambda train, test: replace(train, block=test.block), "blocks in two splits"),
        (lambda train, test: replace(train, years=test.years), "do not predate"),
        (
            lambda train, test: replace(test, prompt=f"{test.prompt}\n2020: {test.answer}"),
            "give their answer",
        ),
        (lambda train, test: replace(test, prompt=f"In 2020 {test.answer} lived here."), "give their answer"),
    ],
)
def test_the_check_finds_each_planted_leak(town, spoil, finding):
    tasks, panel = town
    train, test = (next(t for t in tasks if (t.task, t.split) == ("forecast", s)) for s in ("train", "test"))
    assert find_leaks(tasks, panel) == []
    assert any(finding in line for line in find_leaks([*tasks, spoil(train, test)], panel))


def test_an_unchanged_value_or_one_that_looks_like_a_year_is_no_leak(panels):
    panels.city("town")
    for year in (2018, 2019, 2020):
        panels.values("town", year, population=2020.0)
    assert find_leaks(panels.tasks(), panels.panel) == []
