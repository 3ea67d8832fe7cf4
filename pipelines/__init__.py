"""Jobs, schedules, sensors, executors and the Definitions of a workspace."""
