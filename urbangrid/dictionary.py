"""The catalog as a Markdown table."""

from collections.abc import Iterable

from urbangrid.catalog import Indicator


def markdown_dictionary(indicators: Iterable[Indicator]) -> str:
    lines = ["| Column | In the papers | Unit | Source | Definition |", "|---|---|---|---|---|"]
    for entry in indicators:
        definition = entry.definition + (" Model-labelled." if entry.model_labelled else "")
        cells = (f"`{entry.column}`", entry.paper_name or "", entry.unit, f"`{entry.source}`", definition)
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)
