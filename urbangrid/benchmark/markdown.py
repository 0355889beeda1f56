"""Markdown tables, in which users' and providers' text stays text."""

import re
from collections.abc import Iterable


def escaped(text: object) -> str:
    """An underscore inside a word is left alone, as it marks nothing there."""
    words = " ".join(("" if text is None else str(text)).split())
    return re.sub(r"([\\`*\[\]<>|!&~#:@]|\b_|_\b)", r"\\\1", words)


def table(header: Iterable[object], rows: Iterable[Iterable[str]]) -> str:
    """The header is escaped here; the rows come as Markdown."""
    names = list(map(escaped, header))
    return "\n".join(f"| {' | '.join(line)} |" for line in (names, ["---"] * len(names), *rows))


def figure(value: float | None) -> str:
    """Three significant digits, or a whole number."""
    if value is None:
        return "n/a"
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e7 else f"{value + 0.0:.3g}"


def with_interval(row: dict[str, float | None], name: str) -> str:
    low, high = row.get(f"{name}_low"), row.get(f"{name}_high")
    return figure(row[name]) + ("" if low is None else f" ({figure(low)} to {figure(high)})")
