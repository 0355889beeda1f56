"""A plan on the terminal: the years of a source that fare alike share a line."""

from collections import defaultdict
from collections.abc import Sequence

from rich.console import Console
from rich.filesize import decimal

from pipelines.cli.summary import year_ranges
from pipelines.planning import Row, download_size
from urbangrid.provenance import Status

_STYLES = {Status.OK: "green", Status.PARTIAL: "green", Status.FAILED: "red"}


def print_plan(rows: Sequence[Row], console: Console, urls: bool = True) -> None:
    groups: dict[str, dict[tuple[object, ...], list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in sorted(rows, key=lambda row: row.source):
        groups[row.city][
            row.source, row.plan.status, row.plan.reason, row.plan.series, row.up_to_date
        ].append(row)
    width = max(len(row.source) for row in rows)
    for city in dict.fromkeys(row.city for row in rows):
        console.print(f"\n{city}", style="bold")
        for alike in groups[city].values():
            first, plan = alike[0], alike[0].plan
            notes = [plan.series, _cost(alike), plan.reason]
            console.print(f"  {first.source:{width}}  {year_ranges(row.year for row in alike):9}  ", end="")
            console.print(f"{plan.status:17}", style=_STYLES.get(plan.status, "yellow"), end="")
            console.print(f"  {'; '.join(filter(None, notes))}".rstrip())
            if urls and not first.up_to_date:
                for url in dict.fromkeys(url for row in alike for url in row.plan.urls):
                    console.print(f"      {url}", style="dim")
    if size := download_size(rows):
        console.print(f"\nTo download: about {decimal(size)}, and the windows and queries of unknown size.")


def _cost(alike: Sequence[Row]) -> str | None:
    if alike[0].up_to_date:
        return "up to date"
    if not alike[0].plan.urls:
        return None
    if size := sum(row.plan.size or 0 for row in alike):
        return f"about {decimal(download_size(alike) or size)}"
    return "on disk" if all(row.plan.size == 0 for row in alike) else None
