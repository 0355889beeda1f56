"""Read which provider the project file names for an imagery source."""

import re
from collections.abc import Collection

from sources.provider import Request
from urbangrid.errors import InputError, unknown
from urbangrid.provenance import Gap, Status


def named_provider(request: Request, names: Collection[str], default: str | None) -> str | None:
    """One of `names`, or None for a path or URL. Raises `Gap` if the source has neither."""
    spec, name = request.spec, request.spec.provider or default or "none"
    if spec.path is not None:
        if not (typed := spec.paths(request.year)):
            raise Gap(Status.NOT_CONFIGURED, "the project file gives none for this year")
        name = typed[0].lower()
        is_word = len(typed) == 1 and re.fullmatch(r"[\w -]+", name)
        if not is_word or (
            _folded(name) not in (*names, "none") and request.project.resolve(typed[0]).exists()
        ):
            return None
    if name == "none":
        raise Gap(Status.NOT_CONFIGURED, "the project file gives none")
    if _folded(name) not in names:
        raise InputError(f"no such file, and {unknown('provider', name, [*names, 'none'])}")
    return _folded(name)


def _folded(name: str) -> str:
    return re.sub(r"[- ]", "_", name)
