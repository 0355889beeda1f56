"""The `benchmark:` section."""

from urbangrid.config.section import Section


class BenchmarkSpec(Section):
    pass
