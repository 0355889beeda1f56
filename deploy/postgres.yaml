
# The image appends this to dagster.yaml, to make an instance that several containers share.
storage:
  postgres:
    postgres_db:
      # SQLAlchemy 2.1 would look for psycopg 3, and dagster-postgres brings psycopg2.
      scheme: postgresql+psycopg2
      hostname: {env: PGHOST}
      port: {env: PGPORT}
      db_name: {env: PGDATABASE}
      username: {env: PGUSER}
      password: {env: PGPASSWORD}

# The code server writes each run's stdout and stderr here, and the webserver shows them.
compute_logs:
  module: dagster._core.storage.local_compute_log_manager
  class: LocalComputeLogManager
  config:
    base_dir: {env: URBANGRID_LOGS}
