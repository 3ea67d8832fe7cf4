"""A workspace on disk: its configuration, stored outputs, releases and warehouse."""
