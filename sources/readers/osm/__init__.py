"""OpenStreetMap files: PBF, XML and full history, read with libosmium and kept as GeoParquet."""

from sources.readers.osm.features import OsmFeatures, read_osm

__all__ = ["OsmFeatures", "read_osm"]
