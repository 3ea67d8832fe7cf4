"""The code location that `workspace.yaml` loads: every KB of the workspace."""

import dagster as dg

from kblink.pipelines.automation import automation
from kblink.pipelines.jobs import kb_definitions, with_resources
from kblink.workspace.config import Workspace


def workspace_definitions(workspace: Workspace) -> dg.Definitions:
    kbs = {kb: kb_definitions(workspace, kb) for kb in workspace.kbs}
    automated = [automation(workspace, kb, own) for kb, own in kbs.items()]
    return with_resources(workspace, workspace.options.executor, *kbs.values(), *automated)


@dg.definitions
def definitions() -> dg.Definitions:
    return workspace_definitions(Workspace.find())
