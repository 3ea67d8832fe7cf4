"""The workspace, as a Dagster resource."""

import dagster as dg

from kblink.workspace.config import Workspace


class WorkspaceResource(dg.ConfigurableResource):
    """The folder that holds `kblink.toml`, the stored outputs and the warehouse."""

    root: str

    def open(self) -> Workspace:
        return Workspace.find(self.root)
