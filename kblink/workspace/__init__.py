"""A workspace on disk: its configuration, stored outputs, releases and warehouse."""

ENVIRONMENT_VARIABLE = "KBLINK_WORKSPACE"
