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
  start_timeout_seconds: 600
  # Otherwise a cancelled run can keep its pool slot.
  free_slots_after_run_end_seconds: 10

# Only the daemon's own runs ask for retries, as the project file's `automation` says.
run_retries:
  enabled: true

# A slow look at the store holds up no other sensor.
sensors:
  use_threads: true
  num_workers: 3

retention:
  sensor:
    purge_after_days: {skipped: 7, success: 400, failure: 400}
