"""The `providers:` section."""

from urbangrid.config.section import Section


class ProviderSettings(Section):
    pass
