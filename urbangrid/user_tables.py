"""Tables as people and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa

from urbangrid.errors import InputError

MAX_TABLE_BYTES = 1_000_000_000
_SEPARATORS = ",;\t|"
_MOST_TITLE_LINES = 20


def read_user_table(
    path: Path, required: Sequence[str], aliases: Mapping[str, Sequence[str]] | None = None
) -> pd.DataFrame:
    """Read a CSV or Parquet file that has the `required` columns, or `aliases` of them.

    Column names come back in lower snake case. A CSV's cells are stripped text, None where empty, and its
    index is the line number. The header is the first line that has the required columns, under any separator.
    """
    names = {alias: name for name, others in (aliases or {}).items() for alias in others}
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise InputError(f"{path} is past the limit of {MAX_TABLE_BYTES // 10**6:,} MB for a table")
        if path.suffix.lower() != ".parquet":
            return _read_csv(path, path.read_text("utf-8-sig"), required, names)
        table = pd.read_parquet(path).reset_index(drop=True)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8'") from None
    except (pa.ArrowInvalid, csv.Error) as error:
        raise InputError(f"{path} is truncated or not a table: {error}") from None
    table.columns = _column_names(table.columns, names)
    table.index += 1
    if not set(required) <= set(table.columns):
        raise InputError(f"{path} needs the columns {', '.join(required)}")
    return table


def numbers(column: pd.Series, path: Path) -> pd.Series:
    """A column of `read_user_table` as floats, with a decimal point or a decimal comma; NaN where empty."""
    if pd.api.types.is_numeric_dtype(column):
        return column.astype(float)
    text = column.astype("string").str.replace("\u2212", "-")
    commas = text[text.str.contains(",", na=False)]
    if len(commas) and commas.str.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}").all():
        raise InputError(
            f"{path}, line {commas.index[0]}: the comma in {column.name} {commas.iloc[0]!r} may mark "
            "decimals or thousands; write it with a decimal point only"
        )
    values = pd.to_numeric(text.str.replace(",", "."), errors="coerce").astype(float)
    if len(wrong := text[text.notna() & ~(values.abs() < float("inf"))]):
        raise InputError(f"{path}, line {wrong.index[0]}: {column.name} {wrong.iloc[0]!r} is not a number")
    return values


def _column_names(header: Sequence[object], aliases: Mapping[str, str]) -> list[str]:
    names = [re.sub(r"[\s-]+", "_", str(name).strip().lower()) for name in header]
    return [aliases[name] if name in aliases and aliases[name] not in names else name for name in names]


def _read_csv(path: Path, text: str, required: Sequence[str], aliases: Mapping[str, str]) -> pd.DataFrame:
    lines = io.StringIO(text)
    for titles in range(_MOST_TITLE_LINES):
        line = lines.readline()
        for separator in _SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            if set(required) <= set(header := _column_names(cells, aliases)):
                return _read_rows(path, lines, header, separator, first_line=titles + 2)
    raise InputError(f"{path} has no header with the columns {', '.join(required)}")


def _read_rows(
    path: Path, lines: io.StringIO, header: list[str], separator: str, first_line: int
) -> pd.DataFrame:
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise InputError(f"{path} has the column {twice[0]} twice")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, number = {}, first_line
    for raw in reader:
        cells = [cell.strip() or None for cell in raw]
        if any(cells[len(header) :]):
            raise InputError(
                f"{path}, line {number}: it has more cells than the header; quote text with {separator!r}"
            )
        if any(cells):
            rows[number] = (cells + [None] * len(header))[: len(header)]
        number = first_line + reader.line_num
    table = pd.DataFrame(list(rows.values()), index=list(rows), columns=header, dtype=object)
    return table.loc[:, [bool(name) for name in header]]
