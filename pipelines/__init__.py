"""Dagster's definitions, jobs and sensors, and the command line that runs them."""

import os

os.environ.setdefault("DAGSTER_DISABLE_TELEMETRY", "1")
