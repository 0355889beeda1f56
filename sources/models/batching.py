"""Gather the calls that threads make one at a time into batches."""

from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from threading import Condition, Lock
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_LINGER_S = 0.1


class Batcher(Generic[Item, Result]):
    """Items of one `kind` are worked on together. The callers take turns to do it, so it needs no thread."""

    def __init__(
        self, work: Callable[[list[Item]], Sequence[Result]], kind: Callable[[Item], Hashable], size: int
    ) -> None:
        self._work, self._kind, self._size = work, kind, size
        self._waiting: list[tuple[Item, Future[Result]]] = []
        self._arrival, self._turn = Condition(), Lock()

    def __call__(self, item: Item) -> Result:
        future: Future[Result] = Future()
        with self._arrival:
            self._waiting.append((item, future))
            self._arrival.notify()
        while not future.done():
            with self._turn:
                if not future.done():
                    self._run(self._next_batch())
        return future.result()

    def _next_batch(self) -> list[tuple[Item, Future[Result]]]:
        with self._arrival:
            self._arrival.wait_for(lambda: len(self._waiting) >= self._size, _LINGER_S)
            kind = self._kind(self._waiting[0][0])
            batch = [entry for entry in self._waiting if self._kind(entry[0]) == kind][: self._size]
            self._waiting = [entry for entry in self._waiting if entry not in batch]
        return batch

    def _run(self, batch: list[tuple[Item, Future[Result]]]) -> None:
        try:
            for (_, future), result in zip(batch, self._work([item for item, _ in batch]), strict=True):
                future.set_result(result)
        except BaseException as error:  # noqa: BLE001 - each caller raises it
            for _, future in batch:
                future.set_exception(error)
