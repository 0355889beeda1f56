"""UrbanWell's released JSON: a list of tasks for one indicator and kind."""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from urbangrid.benchmark.task import LETTERS, STEP_SEPARATOR, TRENDS, Task, by_group
from urbangrid.errors import InputError, naming

# The released ids are one of these names and a number.
_RELEASED_ID = re.compile(
    r"(population|CO2|NO2|PM2\.?5|NDVI|QSI|landuse(?:_mix)?|economic|road_length|network_density_km_per_km2"
    r"|avg_dist_to_(?:restaurant|supermarket)|safety|lively|wealthy|beautiful|boring|depressing)_\d+"
)


def as_id(value: Any) -> str:
    """Ids are text, though a file may hold them as numbers."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def read_tasks(items: list[dict[str, Any]], name: str) -> list[Task]:
    """`name` stands for the indicator where the items do not say."""
    tasks = []
    for number, item in enumerate(items, 1):
        with naming(f"item {number}"):
            tasks.append(_task(item, name))
    # With no blocks to resample, cities are the next best unit, and failing that tasks.
    several_cities = len({task.city for task in tasks}) > 1
    return [replace(t, block=t.block or (t.city if several_cities else t.task_id)) for t in tasks]


def _task(item: dict[str, Any], name: str) -> Task:
    def field(*keys: str) -> Any:
        return next((item[key] for key in keys if item.get(key) is not None), None)

    if (task_id := field("ids", "id", "task_id")) is None:
        raise InputError("it has no 'ids'")
    answer = _answer(field("references", "reference"))
    try:
        years = tuple(int(year) for year in _listed(field("years", "year")))
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"its years, {field('years', 'year')!r:.60}, are not whole numbers") from None
    is_trend = answer.split(STEP_SEPARATOR)[0] in TRENDS
    released = _RELEASED_ID.fullmatch(as_id(task_id))
    return Task(
        task_id=as_id(task_id),
        task="trend" if is_trend else "forecast" if len(years) > 1 else "estimate",
        indicator=str(field("indicator") or (released[1] if released else name)),
        city=str(field("city_name", "city") or ""),
        cell_id=str(field("cell_id", "sat_image_name") or ""),
        years=years,
        images=tuple(str(path).replace("\\", "/") for path in _listed(field("images"))),
        prompt=str(field("prompt") or ""),
        answer=answer,
        block=str(field("block") or ""),
        synthetic=field("synthetic") is True,
        options=tuple(map(str, _listed(field("options")))),
    )


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _answer(reference: Any) -> str:
    text = ",".join(map(str, _listed(reference))).strip()
    labels = [label.strip().replace("stable", "no change") for label in text.lower().split(",")]
    if set(labels) <= set(TRENDS):
        return STEP_SEPARATOR.join(labels)
    if text.upper() in LETTERS:
        return text.upper()
    try:
        if math.isfinite(float(text)):
            return text
    except ValueError:
        pass
    raise InputError(f"its 'references', {reference!r:.60}, is not a number, a letter A-D or trend labels")


def find_image(path: str, folders: list[Path]) -> Path:
    """The released paths are of another machine, so the longest tail that lies under a folder is taken.

    Nothing outside the folders is read, as a downloaded file must not choose what is sent to a model.
    """
    parts = [part for part in PurePosixPath(path).parts if not re.search(r"^\.\.$|[/:]", part)]
    for start in range(len(parts)):
        for folder in folders:
            if (file := folder.joinpath(*parts[start:])).is_file():
                return file
    raise InputError(f"the image {path} is not under {' or '.join(map(str, folders))}; see --images")


def task_files(tasks: list[Task]) -> Iterator[tuple[str, bytes]]:
    """Names and contents: a file for each split, indicator and kind."""
    for split in dict.fromkeys(task.split for task in tasks):
        for group, own in by_group(task for task in tasks if task.split == split).items():
            name = f"{split}/{group.indicator}_{group.task}{'_synthetic' * group.synthetic}.json"
            yield name, json.dumps(list(map(_item, own)), indent=1, ensure_ascii=False).encode()


def _item(task: Task) -> dict[str, Any]:
    references = (
        float(task.answer) if task.form == "number" else task.steps if task.form == "labels" else None
    )
    return {
        "ids": task.task_id,
        "prompt": task.prompt,
        "images": task.images,
        "references": task.answer if references is None else references,
        "city_name": task.city,
        "years": task.years,
        **{name: getattr(task, name) for name in ("indicator", "cell_id", "block", "options", "synthetic")},
    }
