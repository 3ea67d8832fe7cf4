telemetry:
  enabled: false

# Training steps share the `gpu` pool. Two run at a time, and take turns on a single GPU. For more
# GPUs, over several builds or Celery workers, raise the limit to their number.
concurrency:
  pools:
    granularity: op
    default_limit: 2

# Steps report through Dagster's event log; capturing their terminal too costs two processes each.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager

# Sensors look at files twice a minute, and each look leaves a record.
retention:
  sensor:
    purge_after_days:
      skipped: 1
      failure: 30

python_logs:
  python_log_level: INFO
