"""The code location that `workspace.yaml` loads: every KB of the workspace."""

import dagster as dg

from kblink.pipelines.automation import automation
from kblink.pipelines.jobs import kb_definitions, with_resources
from kblink.workspace.config import Workspace


def workspace_definitions(workspace: Workspace) -> dg.Definitions:
    kbs = [make(workspace, kb) for kb in workspace.kbs for make in (kb_definitions, automation)]
    return with_resources(workspace, workspace.options.executor, *kbs)


@dg.definitions
def definitions() -> dg.Definitions:
    return workspace_definitions(Workspace.find())
