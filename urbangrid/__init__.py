"""The library: project file, catalog, grids, indicators and the store.

Nothing here imports Dagster or contacts a provider, so all of it works in a notebook.
"""

__version__ = "0.1.0"
