telemetry:
  enabled: false

# Training steps share the `gpu` pool, and run one at a time.
concurrency:
  pools:
    granularity: op
    default_limit: 1

# Steps report through Dagster's event log; capturing their terminal too costs two processes each.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager

python_logs:
  python_log_level: INFO
