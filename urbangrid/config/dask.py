"""The project file's `dask` section."""

import os
import re
from typing import Annotated

from pydantic import AfterValidator, Field

from urbangrid.config.section import Section
from urbangrid.errors import InputError

_VARIABLE = "URBANGRID_DASK_SCHEDULER"


def _check_address(address: str) -> str:
    match = re.fullmatch(r"(?:tcp|tls)://(?:[\w.-]+|\[[0-9a-fA-F:]+\]):(\d{1,5})", address.strip())
    if not match or not 0 < int(match[1]) < 2**16:
        raise ValueError("give the scheduler's address as tcp://HOST:PORT or tls://HOST:PORT")
    return match[0]


class DaskSpec(Section):
    scheduler: Annotated[str, AfterValidator(_check_address)] | None = None
    timeout: float = Field(60, gt=0, le=86_400)
    """Seconds to wait for the scheduler, and for it to have a worker."""

    @property
    def address(self) -> str | None:
        """The project file's scheduler, else the environment's. With None, all is computed in process."""
        if self.scheduler or not os.environ.get(_VARIABLE):
            return self.scheduler
        try:
            return _check_address(os.environ[_VARIABLE])
        except ValueError as error:
            raise InputError(f"{_VARIABLE}: {error}") from None
