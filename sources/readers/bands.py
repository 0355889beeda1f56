"""Find the band of a multi-band raster that holds a year or a month."""

import re
from datetime import datetime

import pandas as pd
from rasterio.io import DatasetReader

from urbangrid.errors import InputError, unknown
from urbangrid.provenance import Gap, Status


def choose_band(dataset: DatasetReader, band: int | str | None, year: int, month: int | None = None) -> int:
    """`band` is a number from 1, or a description in which `{year}` stands for the year."""
    names = [name or "" for name in dataset.descriptions]
    if isinstance(band, int):
        if not 1 <= band <= dataset.count:
            raise InputError(f"it has {dataset.count} bands, so 'band' cannot be {band}")
        return band
    if band is not None:
        name = band.replace("{year}", str(year))
        if name in names:
            return names.index(name) + 1
        if not any(re.fullmatch(re.escape(band).replace(r"\{year\}", r"\d{4}"), other) for other in names):
            raise InputError(unknown("band", name, filter(None, names)))
        raise Gap(Status.NOT_COVERED, f"the file has no band {name}")
    if dataset.count == 1 or [kind.name for kind in dataset.colorinterp] in _GREY_LAYOUTS.get(
        dataset.driver, ()
    ):
        return 1
    if dates := _times(dataset):
        matching = [date.year == year and month in (None, date.month) for date in dates]
    elif month and dataset.count == 12:
        return month
    elif all(years := [re.findall(r"(?<!\d)(?:19|20)\d\d(?!\d)", name) for name in names]):
        matching = [str(year) in found for found in years]
    else:
        matching = [True] * dataset.count
    if not any(matching):
        raise Gap(Status.NOT_COVERED, "the file has no band for this year")
    if sum(matching) > 1:
        raise InputError(f"{sum(matching)} of its bands could be meant; set 'band'")
    return matching.index(True) + 1


# GDAL may show a GeoPackage's one band of bytes with an alpha band, or as a grey picture.
_GREY_LAYOUTS = {"GPKG": (["gray", "alpha"], ["red", "green", "blue", "alpha"])}


def _times(dataset: DatasetReader) -> list[datetime]:
    """The date of each band of a netCDF file with a CF time axis."""
    units = re.fullmatch(r"(days|hours|minutes|seconds) since (.+)", dataset.tags().get("time#units", ""))
    steps = [dataset.tags(band).get("NETCDF_DIM_time") for band in dataset.indexes]
    if not units or None in steps:
        return []
    return [pd.Timestamp(units[2]) + pd.Timedelta(**{units[1]: float(step)}) for step in steps]
