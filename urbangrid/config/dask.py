"""The project file's `dask` section."""

from urbangrid.config.section import Section


class DaskSpec(Section):
    pass
