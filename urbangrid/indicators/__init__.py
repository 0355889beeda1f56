"""Each measure takes a grid and a plain value (a raster, or lon/lat features) and gives columns."""
