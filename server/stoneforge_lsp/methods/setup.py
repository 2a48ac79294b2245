"""Setting up a workspace, and asking for trust. Neither happens until the user asks for work."""

from stoneforge.operations.table import Result
from stoneforge.quarry.config import load_config
from stoneforge.quarry.setup import initialize
from stoneforge.smithy.trust.asking import TrustRequest
from stoneforge.smithy.worktrees.repository import default_target
from stoneforge_lsp import prompts
from stoneforge_lsp.editor import Editor
from stoneforge_lsp.methods.call import Call
from stoneforge_lsp.project import Project

REVIEW, LAND = "Trust, and review each change", "Trust, and land when tests pass"
DECLINE = "Not now"


class Listed(Result, frozen=True):
    uri: str
    root: str
    exists: bool


class SetUp(Result, frozen=True):
    root: str
    trusted: bool
    message: str


def workspaces(editor: Editor) -> list[Listed]:
    found = [(folder.uri, folder.workspace) for folder in editor.folders]
    return [Listed(uri, str(each.root), each.exists) for uri, each in found]


async def set_up(call: Call) -> SetUp:
    root = (await ensure(call)).workspace.root
    agreed = await trusted(call)
    message = "Stoneforge is ready." if agreed else "Nothing runs until you trust this workspace."
    return SetUp(str(root), agreed, message)


async def ensure(call: Call) -> Project:
    """The workspace; a new one is local, and so leaves no trace in `git status`."""
    folder = call.folder
    async with folder.opening:
        if not folder.workspace.exists:
            await initialize(folder.workspace.root, local=True)
    return await call.project()


async def ready_for_agents(call: Call) -> Project | None:
    """None if the user declines. Where nothing could land, it fails before it creates anything."""
    workspace = call.folder.workspace
    if not workspace.exists:
        await default_target(workspace.here, load_config(None))
    project = await ensure(call)
    return project if await trusted(call) else None


async def trusted(call: Call) -> bool:
    """Ask, if that is due. Two calls at once share one prompt."""
    async with call.folder.trusting:
        asked: TrustRequest = await call.invoke("trust", {})
        if not asked.needed:
            return True
        choices = (REVIEW, LAND) if asked.offers_review else ("Trust",)
        answer = await prompts.ask(call.editor, asked.message, *choices, DECLINE)
        if answer in choices:
            consent = {"yes": True, "digest": asked.digest, "requireApproval": answer == REVIEW}
            await call.invoke("trust", consent)
        return answer in choices
