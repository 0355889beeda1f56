"""The `profile:` section."""

from urbangrid.config.section import Section


class ProfileSpec(Section):
    pass
