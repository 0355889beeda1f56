"""The output folder: where each file lies, and how it is published whole."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import fsspec
import platformdirs
import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock
from fsspec.implementations.local import LocalFileSystem

from urbangrid.atomic import remove_abandoned, replacing
from urbangrid.errors import InputError
from urbangrid.hashing import digest

FORMAT_VERSION = 1
_MARKER = "store.json"


def partition_file(folder: str, city: str, year: int) -> str:
    return f"{folder}/{city}/{year}.parquet"


class Store:
    """Files under one folder or fsspec URL, named by their relative path."""

    def __init__(self, url: str | Path) -> None:
        self.url = str(url)
        try:
            self.fs, self.root = fsspec.core.url_to_fs(self.url)
        except (ValueError, ImportError) as error:
            raise InputError(f"cannot use the output {self.url}: {error}") from None
        self.is_local = isinstance(self.fs, LocalFileSystem)

    @property
    def workspace(self) -> Path:
        """A local folder for what is not output: Dagster's home, locks and drafts."""
        if self.is_local:
            return Path(self.root) / ".urbangrid"
        return platformdirs.user_state_path("urbangrid") / digest(self.url)

    def open(self) -> None:
        """Create the store, or make sure that this release can write to it."""
        remove_abandoned(self.workspace / "drafts")
        if self.exists(_MARKER):
            if (version := self.read_json(_MARKER)["format_version"]) > FORMAT_VERSION:
                raise InputError(f"{self.url} has format version {version}; upgrade urbangrid to use it")
            return
        try:
            self.publish_json(_MARKER, {"format_version": FORMAT_VERSION})
        except OSError as error:
            raise InputError(
                f"cannot write to {self.url}: {error.strerror}; choose another --output"
            ) from None

    def locate(self, name: str) -> str:
        return f"{self.url.rstrip('/')}/{name}"

    def exists(self, name: str) -> bool:
        return self.fs.exists(self._path(name))

    def list_files(self, folder: str, depth: int | None = None) -> list[str]:
        paths = self.fs.find(self._path(folder), maxdepth=depth)
        return sorted(path.removeprefix(self._path("")) for path in paths)

    def partitions(self, folder: str = "indicators", city: str | None = None) -> list[tuple[str, int]]:
        """The cities and years that have a file in `folder`."""
        names = self.list_files(f"{folder}/{city}", depth=1) if city else self.list_files(folder, depth=2)
        paths = [Path(name) for name in names if name.count("/") == 2]
        return [(path.parent.name, int(path.stem)) for path in paths if path.match("[12]???.parquet")]

    def read_bytes(self, name: str) -> bytes:
        return self.fs.cat_file(self._path(name))

    def read_json(self, name: str) -> Any:
        return json.loads(self.read_bytes(name))

    def read_table(self, name: str, columns: list[str] | None = None) -> pa.Table:
        with self.fs.open(self._path(name)) as file:
            return pq.ParquetFile(file).read(columns)

    def read_footer(self, name: str) -> dict[bytes, bytes]:
        """A Parquet file's metadata; empty if the file is absent or damaged, so that it gets rebuilt."""
        try:
            with self.fs.open(self._path(name)) as file:
                return pq.read_schema(file).metadata or {}
        except (FileNotFoundError, pa.ArrowInvalid):
            return {}

    def publish(self, name: str, content: bytes) -> None:
        """Replace a file in one step: a rename on disk, a single upload elsewhere."""
        if not self.is_local:
            self.fs.pipe_file(self._path(name), content)
            return
        with replacing(Path(self._path(name)), scratch=self.workspace / "drafts") as draft:
            draft.write_bytes(content)

    def publish_json(self, name: str, value: Any) -> None:
        self.publish(name, json.dumps(value, indent=1, sort_keys=True).encode() + b"\n")

    def publish_table(self, name: str, table: pa.Table) -> None:
        self.publish(name, parquet_bytes(table))

    def remove(self, name: str) -> None:
        """Delete a file or a folder, if it is there."""
        path = self._path(name)
        if not self.is_local:
            if self.fs.exists(path):
                self.fs.rm(path, recursive=True)
        elif Path(path).is_dir():
            shutil.rmtree(path)
        else:
            Path(path).unlink(missing_ok=True)

    @contextmanager
    def lock(self, *subject: object) -> Iterator[None]:
        """Keep this machine's other processes off one subject. A killed process releases it."""
        path = self.workspace / "locks" / f"{digest(*subject)}.lock"
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path, is_singleton=True):
            yield

    def _path(self, name: str) -> str:
        return f"{self.root.rstrip('/')}/{name}"


def parquet_bytes(table: pa.Table) -> bytes:
    buffer = pa.BufferOutputStream()
    pq.write_table(table, buffer, compression="zstd")
    return buffer.getvalue().to_pybytes()
