"""The `satellite` and `street` sources."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from urbangrid.config.section import Section, as_list
from urbangrid.config.source_specs import Crs, SourceSpec

Band = Annotated[int, Field(ge=1)]
Months = Annotated[list[Annotated[int, Field(ge=1, le=12)]], BeforeValidator(as_list), Field(min_length=1)]


class Bands(Section):
    """Band numbers, from 1. `scl` holds Sentinel-2's scene classes."""

    red: Band = 1
    green: Band = 2
    blue: Band = 3
    nir: Band | None = None
    scl: Band | None = None

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        if isinstance(value, list) and len(value) <= len(cls.model_fields):
            return dict(zip(cls.model_fields, value, strict=False))
        return value


class SatelliteSpec(SourceSpec):
    size: int = Field(256, ge=16, le=2048)
    """A chip's side in pixels."""
    redistributable: bool | None = None

    # A GeoTIFF.
    bands: Bands = Bands()
    scale: float | None = Field(None, gt=0)
    """From stored values to reflectance. Without it, bytes are taken as finished colours."""
    offset: float | None = None
    nodata: float | None = None
    crs: Crs | None = None

    # A STAC composite.
    months: Months | None = None
    max_cloud_pct: float = Field(60, ge=0, le=100)
    max_scenes: int = Field(8, ge=1, le=50)

    # A tile service.
    zoom: int | None = Field(None, ge=0, le=22)
    max_tiles: int = Field(20_000, ge=1)


class StreetSpec(SourceSpec):
    pass
