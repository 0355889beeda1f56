"""Rasters in any format that GDAL reads, as physical values."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import rasterio
from rasterio.errors import NotGeoreferencedWarning, RasterioIOError
from rasterio.io import DatasetReader

from sources.readers.archives import gdal_paths
from sources.readers.bands import choose_band
from urbangrid.config.source_specs import MonthlyRasterSpec, RasterSpec
from urbangrid.errors import InputError, unknown
from urbangrid.geodesy import LONLAT, Box
from urbangrid.raster import Pixels, pixel_window

_SUFFIXES = (".tif", ".tiff", ".nc", ".gpkg", ".img", ".asc")
_GDAL_OPTIONS = {
    "GDAL_CACHEMAX": 128 * 2**20,
    # By default GDAL writes an index file beside the user's .gz.
    "CPL_VSIL_GZIP_WRITE_PROPERTIES": "NO",
}
# Scale and offset of Copernicus NDVI, in which stored values above 250 flag snow, water and gaps.
_COPERNICUS_NDVI = (0.004, -0.08)


class RasterBand:
    """One band of an open file. Nodata and flags are masked first, then values are scaled."""

    def __init__(self, dataset: DatasetReader, band: int, spec: RasterSpec) -> None:
        self.dataset, self._band, self._spec = dataset, band, spec
        self.crs = spec.crs or _crs_of(dataset)
        transform = dataset.transform
        if transform.is_identity:
            raise InputError("it is not georeferenced")
        if transform.b or transform.d or transform.a < 0:
            raise InputError("its pixels are rotated or mirrored; make it north-up with gdalwarp")
        west, south, east, north = dataset.bounds
        self.bounds = (west, min(south, north), east, max(south, north))
        self.pixel_size = (transform.a, abs(transform.e))

    def read(self, bounds: Box) -> Pixels:
        rows, columns, covered = pixel_window(self, bounds)
        south_up = self.dataset.transform.e > 0
        if south_up:
            rows = slice(self.dataset.height - rows.stop, self.dataset.height - rows.start)
        window = ((rows.start, rows.stop), (columns.start, columns.stop))
        try:
            stored = self.dataset.read(self._band, window=window, masked=True)
        except RasterioIOError:
            raise InputError("its pixels cannot be read; the file is truncated or damaged") from None
        values = self._decode(stored)
        return Pixels(values[::-1] if south_up else values, covered, self.crs)

    def _decode(self, stored: np.ma.MaskedArray) -> np.ndarray:
        spec, dataset = self._spec, self.dataset
        scale = dataset.scales[self._band - 1] if spec.scale is None else spec.scale
        offset = dataset.offsets[self._band - 1] if spec.offset is None else spec.offset
        missing = np.ma.getmaskarray(stored) | ~np.isfinite(stored.data)
        if spec.nodata is not None:
            # Users type float32's lowest value with as many digits as they saw, such as -3.4e38.
            missing |= np.isclose(
                stored.data, spec.nodata, rtol=1e-2 * (abs(spec.nodata) > 1e30) + 1e-7, atol=0
            )
        if spec.valid_range:
            missing |= (stored.data < spec.valid_range[0]) | (stored.data > spec.valid_range[1])
        elif stored.dtype == np.uint8 and np.allclose((scale, offset), _COPERNICUS_NDVI):
            missing |= stored.data > 250
        return np.where(missing, np.nan, stored.data.astype(float) * scale + offset)


@contextmanager
def open_periods(
    files: Sequence[Path], spec: RasterSpec, year: int, months: Sequence[int] | None = None
) -> Iterator[list[list[RasterBand]]]:
    """Open the tiles of each wanted month, or of the year for a source without months.

    `months` gives the month of each file, where that is known.
    """
    with rasterio.Env(**_GDAL_OPTIONS), ExitStack() as stack:
        opened = [[stack.enter_context(_open(path)) for path in _layer_paths(file, spec)] for file in files]
        wanted: Sequence[int | None] = spec.months if isinstance(spec, MonthlyRasterSpec) else [None]
        if (
            months is None
            and len(wanted) == len(files) > 1
            and all(layers[0].count == 1 for layers in opened)
        ):
            months = [month for month in wanted if month]
        periods = []
        for month in wanted:
            of_month = (
                opened if months is None else [o for o, m in zip(opened, months, strict=True) if m == month]
            )
            datasets = [dataset for layers in of_month for dataset in layers]
            if months is None and len(wanted) > 1 and any(dataset.count == 1 for dataset in datasets):
                raise InputError(f"'months' asks for {len(wanted)} months; put {{month}} in the path")
            periods.append([RasterBand(d, choose_band(d, spec.band, year, month), spec) for d in datasets])
        yield periods


def _open(path: str) -> DatasetReader:
    try:
        with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
            return rasterio.open(path)
    except RasterioIOError:
        raise InputError("it is not a raster, or it is truncated") from None


def _layer_paths(file: Path, spec: RasterSpec) -> list[str]:
    """GDAL's names for the rasters to use in a file. Several in a zip or a GeoPackage are tiles."""
    layers: dict[str, str] = {}
    for path in gdal_paths(file, _SUFFIXES):
        with _open(path) as dataset:
            inner = dataset.subdatasets
            own = dataset.tags(1).get("NETCDF_VARNAME") if dataset.count else None
            own = own or dataset.tags().get("IDENTIFIER") or Path(path).name
            is_netcdf = dataset.driver == "netCDF"
        layers |= {name: name.rsplit(":", 1)[-1] for name in inner} or {path: own}
    if spec.layer:
        chosen = [
            path
            for path, name in layers.items()
            if spec.layer.lower() in (name.lower(), Path(name.lower()).stem)
        ]
        if not chosen:
            raise InputError(unknown("layer", spec.layer, layers.values()))
        return chosen
    if is_netcdf and len(set(layers.values())) > 1:
        # The product's own variable is in the file's name, or is NDVI; the others are flags and bounds.
        words = {"ndvi", *re.split(r"[\W_]+", file.name.lower())}
        named = [path for path, name in layers.items() if name.lower() in words]
        if len(named) != 1:
            raise InputError(f"it has several variables; set 'layer' to one of {', '.join(layers.values())}")
        return named
    # The EEA's quietness file repeats each country for its Natura 2000 sites alone.
    return [path for path, name in layers.items() if "n2k" not in name.lower()] or list(layers)


def _crs_of(dataset: DatasetReader) -> str:
    if dataset.crs and (dataset.crs.is_geographic or dataset.crs.is_projected):
        return dataset.crs.to_string()
    # In CF netCDF, an axis in degrees east needs no further CRS.
    if any(key.endswith("#units") and unit == "degrees_east" for key, unit in dataset.tags().items()):
        return LONLAT
    raise InputError("it has no CRS; set 'crs' if you know it")
