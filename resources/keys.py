"""Under which names a KB's assets ask for their resources."""

from typing import Any, NamedTuple, Self

from kblink.resources.compute import ComputeResource
from kblink.resources.workspace import WorkspaceResource
from kblink.workspace.config import Workspace


class ResourceKeys(NamedTuple):
    """The defaults are those of a workspace's own code location."""

    workspace: str = "workspace"
    compute: str = "compute"
    pool: str = "gpu"
    """The pool of the steps that train."""

    @classmethod
    def own(cls, kb: str) -> Self:
        """Names that no other code of a team's project has."""
        return cls(f"kblink_{kb}_workspace", f"kblink_{kb}_compute", "kblink_training")

    def resources(self, workspace: Workspace) -> dict[str, Any]:
        return {
            self.workspace: WorkspaceResource(root=str(workspace.root)),
            self.compute: ComputeResource(),
        }

    def open(self, context: Any) -> Workspace:
        """The workspace of a step that requires that resource."""
        return getattr(context.resources, self.workspace).open()

    def threads(self, context: Any) -> int:
        return getattr(context.resources, self.compute).thread_count()
