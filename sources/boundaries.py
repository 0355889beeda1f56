"""A city's boundary and layout of cells, from what the project file says."""

from dataclasses import dataclass, field
from typing import Any

import shapely

from sources.local import existing_file
from sources.readers.areas import read_area, read_zones
from urbangrid.config import Project
from urbangrid.errors import InputError, naming
from urbangrid.geodesy import lonlat_box
from urbangrid.grid import Hexagons, Layout, Squares, Zones


@dataclass(frozen=True)
class Boundary:
    geometry: shapely.Geometry
    country: str | None = None
    match: dict[str, Any] = field(default_factory=dict)
    """What a provider was asked and what it found. The store keeps it, so that the answer cannot drift."""


def resolve_layout(project: Project, city: str) -> Layout:
    spec = project.grid_of(city)
    if spec.zones and spec.id:
        file = existing_file(project, spec.zones)
        with naming(file):
            return read_zones(file, spec.id, spec.layer)
    if spec.h3:
        return Hexagons(spec.h3)
    return Squares(spec.cell_size) if spec.cell_size else Squares()


def resolve_boundary(project: Project, city: str, layout: Layout, pinned: Boundary | None) -> Boundary:
    """`pinned` is what the store holds from an earlier build."""
    entry = project.cities[city]
    spec = entry.boundary
    if spec and spec.box:
        return Boundary(lonlat_box(*spec.box), entry.country)
    if spec and spec.path:
        file = existing_file(project, spec.path)
        with naming(file):
            return Boundary(read_area(file, spec.layer), entry.country)
    if isinstance(layout, Zones) and not spec and not entry.place:
        return Boundary(shapely.union_all(layout.polygons), entry.country)
    raise InputError("no provider of boundaries is installed; give 'boundary' as a box or a file")
