"""The code blocks of the README and the manual."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", *(f"docs/{page.name}" for page in sorted(ROOT.glob("docs/*.md")))]


def text_of(page):
    return (ROOT / page).read_text("utf-8")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text_of(page), re.DOTALL | re.MULTILINE)


def commands(page):
    """The arguments of each `urbangrid` command, with optional flags and without redirections."""
    found = []
    for block in blocks(page, "sh"):
        lines = block.replace("\\\n", "").splitlines()
        while lines:
            line = lines.pop(0)
            if line.startswith("urbangrid "):
                while line.count('"') % 2:  # SQL may go on over several lines
                    line += "\n" + lines.pop(0)
                words = shlex.split(re.sub(r"\[(--[^]]*)\]", r"\1", line), comments=True)[1:]
                found.append(words[: next((i for i, word in enumerate(words) if word in ("|", ">")), None)])
    return found
