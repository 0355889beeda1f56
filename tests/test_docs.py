import re
from pathlib import Path

import yaml

from urbangrid.catalog import CATALOG
from urbangrid.config import parse_project
from urbangrid.dictionary import markdown_dictionary

ROOT = Path(__file__).parents[1]


def test_the_indicator_table_is_the_catalog():
    assert markdown_dictionary(CATALOG.values()) in (ROOT / "docs/indicators.md").read_text("utf-8")


def test_the_example_project_files_are_valid():
    for page in ("README.md", "docs/project-file.md"):
        example = re.search(r"```yaml\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)[1]
        assert parse_project(yaml.safe_load(example), ROOT).cities


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
