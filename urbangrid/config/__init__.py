"""The project file. Importing this package loads no geospatial library."""

from urbangrid.config.loading import load_project, parse_project
from urbangrid.config.project import City, GridSpec, Project

__all__ = ["City", "GridSpec", "Project", "load_project", "parse_project"]
