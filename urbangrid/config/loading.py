"""Read a project file, and turn whatever is wrong with it into one message."""

import re
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from urbangrid.config.project import Project
from urbangrid.config.section import grows, lower_keys
from urbangrid.errors import InputError

MAX_PROJECT_BYTES = 5_000_000
PRESETS = Path(__file__).parent / "presets"


class _Loader(yaml.SafeLoader):
    """PyYAML lets the last of two equal keys win, which would drop a city in silence."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(None, None, f"{key.value!r} is given twice", key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def load_project(config: str | Path, output: str | Path | None = None) -> Project:
    """Load a project file, or a preset by its name. `output` overrides the file's."""
    path = Path(config)
    preset = PRESETS / f"{path.name}.yaml"
    if not path.is_file() and str(config) == path.name and preset.is_file():
        return parse_project(_read_yaml(preset), Path.cwd(), output, name=path.name)
    return parse_project(_read_yaml(path), path.absolute().parent, output, name=str(config))


def parse_project(
    content: Any, folder: Path, output: str | Path | None = None, name: str = "project"
) -> Project:
    """Validate a project given as plain values, with paths relative to `folder`."""
    try:
        project = Project.model_validate(content)
    except ValidationError as error:
        raise InputError(f"{name}: {_first_problem(error)}") from None
    project._folder = folder.absolute()
    project._years_grow = grows(lower_keys(content)["years"])
    if output is None:
        return project
    url = str(output) if "://" in str(output) else str(Path(output).expanduser().absolute())
    return project.model_copy(update={"output": url})


def _read_yaml(path: Path) -> Any:
    try:
        if path.stat().st_size > MAX_PROJECT_BYTES:
            raise InputError(f"{path} is over {MAX_PROJECT_BYTES // 10**6} MB, so it is not a project file")
        return yaml.load(path.read_bytes(), _Loader)
    except OSError as error:
        raise InputError(f"cannot read the project file {path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        raise InputError(f"{path}{_syntax_fault(path, error)}") from None
    except (yaml.YAMLError, RecursionError, ValueError):
        raise InputError(f"{path} is not YAML text; save the project file as UTF-8") from None


def _syntax_fault(path: Path, error: yaml.MarkedYAMLError) -> str:
    """PyYAML's words do not help with blanks that look like spaces, and it may blame a later line."""
    if not error.problem_mark:
        return f": not valid YAML: {error.problem}"
    lines = path.read_text("utf-8", errors="replace").split("\n")[: error.problem_mark.line + 1]
    for number, line in enumerate(lines, 1):
        if blank := re.match(r" *(?:[\w-]+:)?([\t\xa0])\s*[^#\s]", line):
            kind = "tab" if blank[1] == "\t" else "no-break space"
            return f", line {number}: not valid YAML: it has a {kind}; use plain spaces"
    return f", line {error.problem_mark.line + 1}: not valid YAML: {error.problem}"


def _first_problem(error: ValidationError) -> str:
    problem = error.errors(include_url=False)[0]
    where = ".".join(str(part) for part in problem["loc"] if "[" not in str(part))
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "missing":
        message = "this key is required"
    elif problem["type"] != "value_error":
        message += f", not {str(problem['input'])[:80]!r}"
    return f"{where}: {message}" if where else message
