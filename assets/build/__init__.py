"""What the assets do, without Dagster, so that a build with nothing to do need not load it."""
