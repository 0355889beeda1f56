"""The published indicators of an output, or a selection of them. It needs no project file."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import shapely

from urbangrid.catalog import GRID_COLUMNS, Indicator
from urbangrid.errors import InputError, unknown
from urbangrid.geodesy import Geometries
from urbangrid.measurement import Footer
from urbangrid.store import Store, partition_file
from urbangrid.tables import catalog_of, read_footer, read_indicators


class Cells(NamedTuple):
    """One city and year. The geometry stays WKB, as most readers do not need it."""

    city: str
    year: int
    frame: pd.DataFrame
    footer: Footer

    @property
    def polygons(self) -> Geometries:
        return shapely.from_wkb(self.frame["geometry"].to_numpy())

    @property
    def synthetic(self) -> bool:
        return any(record.synthetic for record in self.footer.records.values())

    @property
    def measured(self) -> list[str]:
        """The columns whose source had data."""
        return [column for column, record in self.footer.records.items() if record.status.has_data]


class Published:
    """Only tables that passed their checks are published, so nothing here can read a failed one."""

    def __init__(
        self, output: Store | str | Path, cities: Iterable[str] = (), years: Iterable[int] = ()
    ) -> None:
        self.store = output if isinstance(output, Store) else Store(output)
        self.partitions = select(self.store.partitions(), cities, years)

    def require(self) -> "Published":
        if not self.partitions:
            raise InputError(
                f"{self.store.url} holds no indicators; name the output folder of `urbangrid build`"
            )
        return self

    @property
    def cities(self) -> list[str]:
        return list(dict.fromkeys(city for city, _ in self.partitions))

    @cached_property
    def footers(self) -> dict[tuple[str, int], Footer]:
        footers = {}
        for city, year in self.partitions:
            if (footer := read_footer(self.store, city, year)) is None:
                name = self.store.locate(partition_file("indicators", city, year))
                raise InputError(f"{name} is damaged or not urbangrid's; `urbangrid build` makes it again")
            footers[city, year] = footer
        return footers

    @cached_property
    def catalog(self) -> dict[str, Indicator]:
        """The built-in indicators, then the user's own."""
        return {c: entry for footer in self.footers.values() for c, entry in catalog_of(footer).items()}

    def columns(self, wanted: Iterable[str] = ()) -> list[str]:
        """The indicators among `wanted`; by default all of them."""
        chosen = list(dict.fromkeys(column.lower() for column in wanted))
        for column in chosen:
            if column not in (*self.catalog, *GRID_COLUMNS):
                raise InputError(unknown("column", column, self.catalog))
        return [column for column in chosen or self.catalog if column in self.catalog]

    def read(self, city: str, year: int) -> Cells:
        """It has every column of the catalog, even one that was added after it was built."""
        catalog = self.catalog
        table, footer = read_indicators(self.store, city, year)
        frame = table.to_pandas().reindex(columns=[*GRID_COLUMNS, *catalog])
        # Counts become floats, so that a column's type does not depend on whether it has a null.
        kinds = {column: "string" if entry.dtype == "string" else float for column, entry in catalog.items()}
        return Cells(city, year, frame.astype(kinds), footer)

    def of_city(self, city: str) -> Iterator[Cells]:
        return (self.read(city, year) for name, year in self.partitions if name == city)

    def __iter__(self) -> Iterator[Cells]:
        return (self.read(city, year) for city, year in self.partitions)


def select(
    found: list[tuple[str, int]], cities: Iterable[str], years: Iterable[int]
) -> list[tuple[str, int]]:
    """Keep the given cities and years; none means all. One that is not there is a mistake."""
    if found and (cities := [city.lower() for city in cities]):
        known = {city for city, _ in found}
        if absent := [city for city in cities if city not in known]:
            raise InputError(unknown("city", absent[0], known))
        found = [(city, year) for city, year in found if city in cities]
    if found and (years := set(years)):
        built = sorted({year for _, year in found})
        if unbuilt := years.difference(built):
            raise InputError(f"{min(unbuilt)} is not built; these are: {', '.join(map(str, built))}")
        found = [(city, year) for city, year in found if year in years]
    return found
