"""Dagster's code location. URBANGRID_CONFIG names the project file; URBANGRID_OUTPUT is optional."""

import os

import dagster as dg

from assets.build.workspace import Workspace
from pipelines.factory import build_definitions
from urbangrid.config import load_project


def _open_workspace() -> Workspace:
    config = os.environ.get("URBANGRID_CONFIG", "urbangrid.yaml")
    return Workspace(load_project(config, os.environ.get("URBANGRID_OUTPUT")))


@dg.definitions
def defs() -> dg.Definitions:
    return build_definitions(_open_workspace)
