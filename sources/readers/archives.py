"""Reach into zip and gzip files through GDAL's virtual paths, without unpacking them."""

import zipfile
from pathlib import Path, PurePosixPath

from urbangrid.errors import InputError


def gdal_paths(file: Path, suffixes: tuple[str, ...]) -> list[str]:
    """The file itself, or each member of a zip that has one of `suffixes`."""
    if file.suffix.lower() == ".gz":
        return [f"/vsigzip/{file}"]
    if file.suffix.lower() != ".zip":
        return [str(file)]
    paths = _members(file, f"/vsizip/{{{file}}}", suffixes)
    if not paths:
        raise InputError(f"the zip holds no {', '.join(suffixes)} file")
    return paths


def _members(file: Path, prefix: str, suffixes: tuple[str, ...]) -> list[str]:
    def listing(archive: zipfile.ZipFile) -> list[str]:
        names = [PurePosixPath(name) for name in sorted(archive.namelist())]
        return [str(name) for name in names if not name.name.startswith(".")]

    try:
        with zipfile.ZipFile(file) as archive:
            paths = [f"{prefix}/{name}" for name in listing(archive) if name.lower().endswith(suffixes)]
            # The Copernicus portal wraps each city's zip in the zip of the order.
            for inner in (name for name in listing(archive) if not paths and name.lower().endswith(".zip")):
                with zipfile.ZipFile(archive.open(inner)) as nested:
                    members = [name for name in listing(nested) if name.lower().endswith(suffixes)]
                paths += [f"/vsizip/{{{prefix}/{inner}}}/{name}" for name in members]
            return paths
    except zipfile.BadZipFile:
        raise InputError("it is truncated or not a zip file") from None
