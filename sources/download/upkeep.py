"""List and prune what the cache holds that can be downloaded or extracted again."""

import shutil
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout

from sources.download.cache import Cache, Entry

FEATURES = "features"


@dataclass(frozen=True)
class Item:
    service: str
    """Or `features`, for what was extracted from OSM files."""
    folder: Path
    size: int
    used: datetime
    entry: Entry | None
    """None for features, and for a download that has not finished."""
    lock_file: Path

    def remove(self) -> bool:
        """False if a build is writing it."""
        try:
            self.lock_file.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(self.lock_file, timeout=0):
                shutil.rmtree(self.folder, ignore_errors=True)
        except Timeout:
            return False
        return True


def cached_items(cache: Path) -> list[Item]:
    found = [
        (slot.folder.parent.name, slot.folder, slot.entry(), slot.lock_file) for slot in Cache(cache).slots()
    ]
    found += [(FEATURES, folder, None, folder / "lock") for folder in sorted((cache / FEATURES).glob("*/"))]
    items = []
    for service, folder, entry, lock_file in found:
        # A build may be replacing its drafts.
        with suppress(FileNotFoundError):
            size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
            used = datetime.fromtimestamp(folder.stat().st_mtime, UTC)
            items.append(Item(service, folder, size, used, entry, lock_file))
    return items
