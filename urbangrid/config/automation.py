"""The project file's `automation` section."""

from urbangrid.config.section import Section


class AutomationSpec(Section):
    pass
