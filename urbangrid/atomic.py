"""Write a file so that a reader, or the next build after a kill, sees all of it or none."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil


@contextmanager
def replacing(target: Path, scratch: Path | None = None) -> Iterator[Path]:
    """Yield a path to write; it becomes `target` if the block succeeds.

    The draft lies in `scratch`, which must be on the target's file system, or else hidden beside the target.
    """
    draft = (scratch or target.parent) / f".{os.getpid()}-{uuid.uuid4().hex}.part"
    draft.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def remove_abandoned(scratch: Path) -> None:
    """Delete the drafts of processes that were killed."""
    for draft in scratch.glob(".*-*.part"):
        if not psutil.pid_exists(int(draft.name[1:].partition("-")[0])):
            draft.unlink(missing_ok=True)
