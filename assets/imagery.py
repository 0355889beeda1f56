"""Imagery for each city and year."""

import dagster as dg

from urbangrid.config import Project


def imagery_assets(project: Project) -> list[dg.AssetsDefinition]:
    return []
