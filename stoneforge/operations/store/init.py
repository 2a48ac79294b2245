"""Set up a workspace."""

from pathlib import Path
from typing import Annotated, Literal

from stoneforge.operations.context import Context
from stoneforge.operations.fields import about
from stoneforge.operations.table import Params, Result, operation
from stoneforge.quarry import setup
from stoneforge.storage.workspace import locate

_STARTER = """\
# Stoneforge settings, shared through git. Your own go in config.local.yaml.
# `sf config show` lists every key, and `sf config set KEY VALUE` changes one.
"""


class Init(Params, frozen=True):
    local: Annotated[bool, about("Hide the workspace from git, so that it leaves no trace.")] = (
        False
    )
    name: Annotated[str | None, about("Name of the workspace.")] = None
    preset: Annotated[
        Literal["auto", "review", "approve"] | None, about("Defaults for landing and permissions.")
    ] = None


class Initialized(Result, frozen=True):
    path: Path
    created: bool
    shared: bool
    in_repository: bool


def _said(done: Initialized) -> str:
    if not done.in_repository:
        sharing = "This is not a git repository: tasks work, but agents need `git init`."
    elif done.shared:
        sharing = "Commit .stoneforge/ to share it with your team."
    else:
        sharing = "It is hidden from git; `sf init` shares it."
    first = f"{'Set up' if done.created else 'There is a workspace in'} {done.path}"
    then = 'Next: `sf run "what to do"`, or `sf task create "what to do"`.'
    return "\n".join([first, sharing, then])


@operation("init", workspace=False, say=_said)
async def init(ctx: Context, params: Init) -> Initialized:
    """Set up a workspace in this repository, or share one that was local."""
    existed = locate(ctx.options.path).exists
    workspace = await setup.initialize(ctx.options.path, params.local, ctx.report)
    if not workspace.config_file.exists():
        workspace.config_file.write_text(_STARTER, encoding="utf-8")
    chosen = {"name": params.name, "workflow.preset": params.preset, "actor": ctx.options.actor}
    for key, value in (chosen | ctx.options.overrides).items():
        if value:
            from stoneforge.quarry.config.text import set_config_key

            set_config_key(workspace.directory, key, value, local=key == "actor")
    shared = not setup.is_local(workspace)
    return Initialized(workspace.directory, not existed, shared, workspace.git_dir is not None)
