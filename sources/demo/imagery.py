"""A synthetic town's imagery."""

from pathlib import Path
from typing import Any

from sources.demo.town import Town


def write_imagery(town: Town, folder: Path) -> dict[str, dict[str, Any]]:
    return {}
