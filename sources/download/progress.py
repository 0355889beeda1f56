"""Show transfers on a command's progress display."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

# Smaller transfers end before a bar could be read.
_SMALLEST_SHOWN = 1_000_000
_displays: list["Progress"] = []


@contextmanager
def showing_transfers(display: "Progress") -> Iterator[None]:
    """Each transfer becomes a task of `display`, with the field `in_bytes`."""
    _displays.append(display)
    try:
        yield
    finally:
        _displays.remove(display)


@contextmanager
def transfer(name: str, done: int, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with the size of each chunk."""
    if not _displays or (total is not None and total < _SMALLEST_SHOWN):
        yield lambda _: None
        return
    display = _displays[-1]
    if display.disable and total:
        display.console.print(f"  downloading {name} ({total / 1e6:,.0f} MB)")
    task = display.add_task(name, total=total, completed=done, in_bytes=True)
    try:
        yield lambda size: display.advance(task, size)
    finally:
        display.remove_task(task)
