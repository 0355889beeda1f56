"""Which project file an output was last built from, so that `report --output` can reach its sources."""

from pathlib import Path

from urbangrid.atomic import replacing
from urbangrid.config import Project, load_project
from urbangrid.errors import InputError
from urbangrid.store import Store

_NOTE = "project-file.txt"


def remember_project(store: Store, config: str) -> None:
    """`config` is a file, or the name of a preset."""
    store.open()
    with replacing(store.workspace / _NOTE) as draft:
        draft.write_text(str(Path(config).absolute()) if Path(config).is_file() else config, "utf-8")


def last_project(store: Store) -> Project | None:
    """None if the output came from another machine, or if its project file is gone or broken."""
    try:
        return load_project((store.workspace / _NOTE).read_text("utf-8"), store.url)
    except (FileNotFoundError, InputError):
        return None
