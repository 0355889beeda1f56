"""All that agents and their tools may know of one place. Its labels are kept elsewhere."""

from collections.abc import Callable
from dataclasses import dataclass, field

from urbangrid.chat import Picture
from urbangrid.config.profile import MODALITIES, Modality

HISTORY_YEARS = (2015, 2020)


@dataclass(frozen=True, kw_only=True)
class Region:
    region_id: str
    lon: float
    lat: float
    radius_m: float = 707
    """From the centre to the farthest corner."""
    address: str | None = None
    nearby: str | None = None
    satellite: str | None = None
    """The name of an image file, for `read`."""
    text: str | None = None
    poi: str | None = None
    buildings: str | None = None
    height_map: str | None = None
    figures: dict[str, dict[str, float]] = field(default_factory=dict)
    """By modality, the numbers that its text was written from."""
    nightlight: float | None = None
    history: dict[str, str] = field(default_factory=dict)
    """By year, the name of an image file."""
    read: Callable[[str], bytes] | None = field(default=None, compare=False, repr=False)

    @property
    def modalities(self) -> list[Modality]:
        return [modality for modality in MODALITIES if getattr(self, modality)]

    def picture(self, name: str | None) -> Picture:
        assert name
        assert self.read
        return Picture(self.read(name))
