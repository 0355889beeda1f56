# The Dagster instance. urbangrid copies this file into each new output's own Dagster home.
telemetry:
  enabled: false

nux:
  enabled: false

concurrency:
  runs:
    max_concurrent_runs: 2
  pools:
    default_limit: 1

run_monitoring:
  enabled: true
  # Otherwise a cancelled run can keep its pool slot.
  free_slots_after_run_end_seconds: 10
