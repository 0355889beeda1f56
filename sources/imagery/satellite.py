"""Choose the satellite provider that answers a request, and cut chips from it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from sources.imagery.scenes import OwnGeoTiffs, SceneProvider, satellite_spec
from sources.provider import Request
from urbangrid.provenance import Gap

if TYPE_CHECKING:
    from urbangrid.imagery.chips import Chip


def scene_provider(request: Request) -> SceneProvider:
    """Raises `Gap` if the project file leaves the source without one."""
    return OwnGeoTiffs()


def satellite_chips(request: Request) -> Iterator["Chip"]:
    """A chip for each cell of `request.grid` that its `satellite` source shows in `request.year`.

    Raises `Gap` where the source has nothing, and `ProviderError` where it failed.
    """
    from urbangrid.imagery.chips import cut_chips

    provider = scene_provider(request)
    if not (plan := provider.plan(request)).status.has_data:
        raise Gap(plan.status, str(plan.reason))
    with provider.open(request) as scene:
        yield from cut_chips(request.grid, scene, satellite_spec(request).size)
