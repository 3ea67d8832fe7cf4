"""Jobs, schedules, sensors, executors and the Definitions of a workspace."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from kblink.system.threads import stop_spinning

if TYPE_CHECKING:
    import dagster as dg

__all__ = ["build_definitions"]

stop_spinning()


def build_definitions(
    workspace: str | os.PathLike[str] | None, kb: str, deps: Iterable[Any] | None = None
) -> "dg.Definitions":
    """One KB's assets, checks and jobs, to merge with the definitions of your own Dagster project.

    `deps` are your assets, or their keys, that make the KB's files. No executor, schedule or sensor
    is set, and the resources' keys start with `kblink_`.
    """
    import dagster as dg

    from kblink.pipelines.jobs import kb_definitions
    from kblink.resources.keys import ResourceKeys
    from kblink.workspace.config import Workspace

    opened, keys = Workspace.find(workspace), ResourceKeys.own(kb)
    is_one = isinstance(deps, str | dg.AssetKey | dg.AssetDep | dg.AssetSpec | dg.AssetsDefinition)
    own = kb_definitions(opened, kb, keys=keys, deps=[deps] if is_one else deps or ())
    return dg.Definitions.merge(own, dg.Definitions(resources=keys.resources(opened)))
