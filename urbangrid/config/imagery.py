"""The `satellite` and `street` sources."""

from urbangrid.config.source_specs import SourceSpec


class SatelliteSpec(SourceSpec):
    pass


class StreetSpec(SourceSpec):
    pass
