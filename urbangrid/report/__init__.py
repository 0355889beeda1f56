"""The report: one HTML file that holds its data, its scripts and its map library."""
