"""Boundaries, coverages and zones."""

from collections import Counter
from pathlib import Path

import shapely

from sources.readers.vector import list_layers, only_layer
from urbangrid.errors import InputError, unknown
from urbangrid.grid import Zones


def read_area(file: Path, layer: str | None = None) -> shapely.Geometry:
    """All the polygons of a layer as one. In an Urban Atlas file, the default layer is the urban core."""
    layers = list_layers(file, layer)
    cores = [layer for layer in layers if "urbancore" in layer.name.lower()]
    polygons = only_layer(cores or layers).read().geometry.to_numpy()
    if not len(polygons):
        raise InputError("it holds no polygon")
    return shapely.union_all(polygons)


def read_zones(file: Path, id_column: str, layer: str | None = None) -> Zones:
    source = only_layer(list_layers(file, layer))
    column = source.column(id_column)
    if column is None:
        raise InputError(unknown("column", id_column, source.columns))
    table = source.read([column])
    if table.empty:
        raise InputError("it holds no polygon")
    if table[column].isna().any():
        raise InputError(f"{table[column].isna().sum()} of its zones have no {column}")
    ids = table[column].convert_dtypes().astype(str).tolist()
    name, count = Counter(ids).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} of its zones have the {column} {name!r}; 'id' must name a unique column")
    order = sorted(range(len(ids)), key=ids.__getitem__)
    return Zones([ids[index] for index in order], table.geometry.to_numpy()[order], id_column.lower())
