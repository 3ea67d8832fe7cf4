"""Jobs, executors and the Definitions of a workspace."""
