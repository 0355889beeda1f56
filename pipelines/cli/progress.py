"""The progress display of a command that builds and downloads."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from rich.progress import (
    BarColumn,
    DownloadColumn,
    MofNCompleteColumn,
    Progress,
    Task,
    TextColumn,
    TimeElapsedColumn,
)
from rich.text import Text

from pipelines.cli.common import error_console
from sources.download.progress import showing_transfers


class _Amount(MofNCompleteColumn):
    def render(self, task: Task) -> Text:
        return DownloadColumn().render(task) if task.fields.get("in_bytes") else super().render(task)


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        error_console.print(f"warning: {record.getMessage()}", style="yellow")


@contextmanager
def progress_display() -> Iterator[Progress]:
    """Downloads get bars of their own, and warnings appear at once. Off a terminal, the bars are disabled."""
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), _Amount(), TimeElapsedColumn())
    display = Progress(*columns, console=error_console, transient=True, disable=not error_console.is_terminal)
    with display, showing_transfers(display), showing_warnings():
        yield display


@contextmanager
def showing_warnings() -> Iterator[None]:
    logger, handler = logging.getLogger("urbangrid"), _Warnings(logging.WARNING)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
