"""The project file's `training` section."""

from urbangrid.config.section import Section


class TrainingSpec(Section):
    pass
