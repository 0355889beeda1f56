"""Cut a full-history file at the end of a year."""

from pathlib import Path

import osmium
import pyarrow as pa
import pyarrow.compute as pc

from sources.readers.osm.files import osm_file
from sources.readers.osm.opl import read_lines
from urbangrid.errors import InputError


def is_history(path: Path) -> bool:
    header = osmium.FileProcessor(osm_file(path)).header
    return header.has_multiple_object_versions or ".osh" in path.name.lower()


def cut_history(path: Path, year: int, snapshot: Path) -> str:
    """Write the map at the end of `year` as OPL, and return the date of the history's last edit."""
    versions = snapshot.with_name("versions.opl")
    # Lines begin like `n7 v2 dV t2019-04-21T09:50:14Z`, where dD would mean deleted.
    with osmium.SimpleWriter(osmium.io.File(str(versions), "opl,add_metadata=version+timestamp")) as writer:
        osmium.apply(osmium.io.Reader(osm_file(path)), writer)
    last_edit = "t"
    undecided = pa.array([], pa.string())
    with snapshot.open("w", encoding="utf-8") as file:

        def write(lines: pa.Array) -> None:
            visible = lines.filter(pc.equal(_field(lines, 2), "dV"))
            file.writelines(f"{line}\n" for line in visible.to_pylist())

        for batch in read_lines(versions):
            times = _field(batch, 3)
            last_edit = max(last_edit, pc.max(times).as_py())
            lines = pa.concat_arrays([undecided, batch.filter(pc.less(times, f"t{year + 1}"))])
            # Versions are in order, so an object's last one is followed by another object.
            objects = _field(lines, 0)
            write(lines[:-1].filter(pc.not_equal(objects[:-1], objects[1:])))
            undecided = lines[-1:]
        write(undecided)
    versions.unlink()
    if last_edit == "t":
        raise InputError("it is a history file with no timestamps")
    return last_edit[1:11]


def _field(lines: pa.Array, position: int) -> pa.Array:
    return pc.list_element(pc.split_pattern(lines, " ", max_splits=position + 1), position)
