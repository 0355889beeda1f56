"""The download cache: a folder for each request, holding the file and a note of where it came from."""

import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from filelock import FileLock

from urbangrid.atomic import replacing
from urbangrid.errors import ProviderError

_NOTE = ".entry.json"
_DRAFTS = ".drafts"


@dataclass(frozen=True)
class Entry:
    path: Path
    url: str
    """Without secrets."""
    sha256: str
    """Of what the server sent, even where the file was converted afterwards."""
    size: int
    fetched: datetime


class Slot:
    """The place of one request's reply, whether or not it is there yet."""

    def __init__(self, cache: "Cache", folder: Path) -> None:
        self.folder = folder
        self.drafts = folder / _DRAFTS
        self.lock_file = cache.locks / f"{folder.name}.lock"

    def entry(self, max_age: timedelta | None = None) -> Entry | None:
        """What the slot holds, unless it is too old or its file has since been damaged."""
        try:
            note = json.loads((self.folder / _NOTE).read_bytes())
            path, fetched = self.folder / note["file"], datetime.fromisoformat(note["fetched"])
            if path.stat().st_size != note["size"]:
                return None
        except (OSError, ValueError, KeyError):
            return None
        if max_age is not None and datetime.now(UTC) - fetched > max_age:
            return None
        return Entry(path, note["url"], note["sha256"], note["size"], fetched)

    def fill(
        self, url: str, make: Callable[[Path], tuple[Path, str]], max_age: timedelta | None = None
    ) -> Entry:
        """The entry, made first if need be. Of several processes, one makes it and the others wait.

        `make` gets a folder for drafts, which outlives a failure, and returns its file and the SHA-256.
        """
        try:
            if not (entry := self.entry(max_age)):
                with self.locked():
                    entry = self.entry(max_age) or self._make(url, make)
        except OSError as error:
            raise ProviderError(f"cannot write to the cache {self.folder}: {error.strerror}") from None
        # The folder's time is that of the last use, by which the cache is pruned. It may be read-only.
        with suppress(OSError):
            self.folder.touch()
        return entry

    def clear(self) -> None:
        with self.locked():
            shutil.rmtree(self.folder, ignore_errors=True)

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.lock_file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.lock_file):
            yield

    def _make(self, url: str, make: Callable[[Path], tuple[Path, str]]) -> Entry:
        self.drafts.mkdir(parents=True, exist_ok=True)
        try:
            file, sha256 = make(self.drafts)
        except BaseException:
            with suppress(OSError):
                self.drafts.rmdir()
                self.folder.rmdir()
            raise
        entry = Entry(self.folder / file.name, url, sha256, file.stat().st_size, datetime.now(UTC))
        (self.folder / _NOTE).unlink(missing_ok=True)
        with replacing(entry.path) as draft:
            file.replace(draft)
        # The note is written last, and marks the file as whole.
        note = {"file": file.name, "url": url, "sha256": sha256, "size": entry.size}
        with replacing(self.folder / _NOTE) as draft:
            draft.write_text(json.dumps(note | {"fetched": entry.fetched.isoformat()}))
        shutil.rmtree(self.drafts)
        return entry


class Cache:
    def __init__(self, folder: Path) -> None:
        self.downloads = folder / "downloads"
        self.locks = folder / "locks"

    def slot(self, service: str, key: str) -> Slot:
        return Slot(self, self.downloads / service / key)

    def slots(self) -> list[Slot]:
        """Every slot that holds a file or an unfinished download."""
        return [Slot(self, folder) for folder in sorted(self.downloads.glob("*/*")) if folder.is_dir()]


def free_bytes(folder: Path) -> int:
    """On the disk that holds a folder, or would."""
    return shutil.disk_usage(next(path for path in (folder, *folder.parents) if path.exists())).free
