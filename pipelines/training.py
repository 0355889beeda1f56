"""The training assets and jobs."""

import dagster as dg

from urbangrid.config import Project


def definitions(project: Project) -> dg.Definitions:
    return dg.Definitions()
