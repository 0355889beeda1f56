"""An output as DuckDB views."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from urbangrid.analysis.documents import dictionary_table
from urbangrid.analysis.published import Published
from urbangrid.analysis.summaries import SUMMARIES_FILE
from urbangrid.errors import InputError, unknown
from urbangrid.store import partition_file

# Each view's folder or file, and the command that makes it.
VIEWS = {
    "indicators": ("indicators", "build"),
    "provenance": ("provenance", "build"),
    "images": ("images", "build"),
    "summaries": (SUMMARIES_FILE, "report"),
    "tasks": ("benchmark/tasks.parquet", "benchmark"),
    "scores": ("benchmark/scores.parquet", "benchmark"),
    "leaderboard": ("benchmark/leaderboard.parquet", "benchmark"),
    "regions": ("profile/regions.parquet", "profile"),
    "predictions": ("profile/predictions.parquet", "profile"),
    "profile_scores": ("profile/scores.parquet", "profile"),
}
# Parquet and JSON are built in, and fsspec reads remote outputs.
_NO_DOWNLOADS = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}


def connect(published: Published) -> duckdb.DuckDBPyConnection:
    """A connection with a view for each of `VIEWS` that the output has, and `dictionary`."""
    store = published.store
    connection = duckdb.connect(config={**_NO_DOWNLOADS, "temp_directory": str(store.workspace / "duckdb")})
    if not store.is_local:
        connection.register_filesystem(store.fs)
    # Matching columns by name opens each file twice, between which a build could replace it.
    columns_differ = len({tuple(footer.records) for footer in published.footers.values()}) > 1
    found = False
    for view, (name, _) in VIEWS.items():
        if name.endswith(".parquet"):
            files = [name] if store.exists(name) else []
        else:
            files = [partition_file(name, city, year) for city, year in store.partitions(name)]
        if files:
            found = True
            paths = [re.sub(r"([*?\[])", r"[\1]", store.locate(file)) for file in files]
            by_name = columns_differ and view == "indicators"
            connection.read_parquet(paths, union_by_name=by_name, hive_partitioning=False).create_view(view)
    if not found:
        published.require()
    connection.register("dictionary", dictionary_table(published.catalog.values()))
    return connection


@contextmanager
def answering(published: Published, sql: str) -> Iterator[duckdb.DuckDBPyRelation | None]:
    """The last statement's rows, if it has any. They are computed as they are read, within the block."""
    if _installs_extension(sql):
        raise InputError("`query` downloads no extension; LOAD works for one that is installed")
    try:
        with connect(published) as connection:
            if not connection.extract_statements(sql):
                raise InputError("the query is empty")
            yield connection.sql(sql)
    except duckdb.Error as error:
        raise InputError(_explained(str(error), published)) from None


def _installs_extension(sql: str) -> bool:
    """By the first word or sign of each token, whose offsets count bytes."""
    raw, word = sql.encode().lower(), re.compile(rb"\w+|.?", re.DOTALL)
    starts = (start for start, kind in duckdb.tokenize(sql) if kind != duckdb.token_type.comment)
    outline = b" ".join(found[0] for start in starts if (found := word.match(raw, start)))
    return bool(re.search(rb"(^|; )(explain |analy[sz]e |force )*(install|update extensions)\b", outline))


def _explained(message: str, published: Published) -> str:
    if not (match := re.search(r"Table with name (\S+) does not exist", message)):
        return message
    name = match[1].strip('"').lower()
    if name in VIEWS:
        return f"{published.store.url} has no {name} yet; run `urbangrid {VIEWS[name][1]}` first"
    return unknown("view", name, [*VIEWS, "dictionary"])
