"""Turn local files into plain values: rasters, and tables of lon/lat features. Each reads only the city."""
