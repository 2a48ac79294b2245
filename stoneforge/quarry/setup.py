"""Making a workspace, shared with the team through git or local to this clone."""

from pathlib import Path

from stoneforge.core.elements import Entity, EntityType
from stoneforge.core.errors import ErrorCode, StoneforgeError
from stoneforge.core.ids import OPERATOR
from stoneforge.quarry.api import Quarry
from stoneforge.storage import layout
from stoneforge.storage.layout import is_local
from stoneforge.storage.policy import Progress
from stoneforge.storage.workspace import Workspace, locate

__all__ = ["initialize", "is_local"]


async def initialize(
    path: Path | str | None = None, local: bool = False, progress: Progress | None = None
) -> Workspace:
    """Set up the workspace for `path`. Doing so again is harmless.

    A local workspace leaves no trace in `git status`. Without `local`, one that was local becomes
    shared; with it, one that is already shared stays so.
    """
    workspace = locate(path)
    try:
        if not (local and workspace.exists):
            layout.set_local(workspace, local)
            workspace.sync_dir.mkdir(parents=True, exist_ok=True)
            layout.write_git_files(workspace)
            for file in workspace.sync_files:
                if not file.exists():
                    file.touch()
    except OSError as error:
        raise StoneforgeError(
            ErrorCode.DATABASE_ERROR, f"Cannot set up a workspace: {error}"
        ) from None
    async with Quarry.open(workspace.root, progress=progress) as quarry:
        async with quarry.write(OPERATOR) as batch:
            # Where every line must be signed, the operator comes with the first key instead.
            unsigned = quarry.config.identity.mode != "cryptographic"
            if unsigned and not await quarry.find(OPERATOR, deleted=True):
                operator = Entity(id=OPERATOR, name="operator", entity_type=EntityType.HUMAN)
                await batch.create(operator)
        if not local:  # The user commits next, and some records may be in the journal alone.
            await quarry.engine.exclusively(lambda store: store.export_if_automatic())
    return workspace
