"""The workspace as Markdown files, for any editor."""

from typing import Annotated, Literal

from stoneforge.core.elements import Plan
from stoneforge.core.errors import StoneforgeError
from stoneforge.operations.context import Context
from stoneforge.operations.fields import about
from stoneforge.operations.table import Params, Result, operation
from stoneforge.quarry.config.layers import read_text


class Open(Params, frozen=True):
    name: Annotated[
        str, about("board, inbox, or the id of a task, document, plan, session or agent.")
    ]
    kind: Annotated[
        Literal["session", "review"] | None, about("For a task: its session, or its change.")
    ] = None


class Opened(Result, frozen=True):
    uri: str
    path: str


@operation("view.open", positional=("name",), say="{0.path}")
async def open_view(ctx: Context, params: Open) -> Opened:
    """Write a view to its Markdown file, and say where that is."""
    from stoneforge.operations.views import files

    workspace, name = ctx.quarry.workspace, await files.resolve(ctx, params.name, params.kind)
    files.write(workspace, name, (await files.render(ctx, name)).text)
    path = name.path(workspace)
    return Opened(path.as_uri(), str(path))


class Save(Params, frozen=True):
    name: Annotated[str, about("The id of a task, a document or a plan.")]
    text: Annotated[str | None, about("The edited text. Unset: what its file holds.")] = None
    base: Annotated[str | None, about("The text that it began as. Unset: as last written.")] = None


class Saved(Result, frozen=True):
    id: str
    message: str
    warnings: list[str]


@operation(
    "view.save", positional=("name",), say=lambda done: "\n".join([done.message, *done.warnings])
)
async def save(ctx: Context, params: Save) -> Saved:
    """Apply the edits in a task, document or plan file, keeping what others changed meanwhile."""
    from stoneforge.operations.views import files, forms, plan
    from stoneforge.operations.views.diffing import typed_lines

    workspace, name = ctx.quarry.workspace, await files.resolve(ctx, params.name)
    if not name.editable:
        raise StoneforgeError("INVALID_INPUT", f"The view {name} cannot be saved.")
    path = name.path(workspace)
    on_disk = read_text(path) if params.text is None and path.exists() else files.read(path)
    if (text := on_disk if params.text is None else params.text) is None:
        raise StoneforgeError("NOT_FOUND", f"There is no file yet. Run `sf view open {name.id}`.")
    base = params.base or files.base_of(workspace, name)
    if name.kind == "plan":
        done = await plan.apply(ctx, text, plan=await ctx.quarry.get(name.id, Plan), base=base)
        changed, warnings = done.changes, list[str]()
    else:
        base = base or (await files.render(ctx, name)).text
        saved = await forms.save(ctx, name.id, base, text)
        changed, warnings = saved.changed, saved.warnings
    if on_disk is not None and typed_lines(on_disk) == typed_lines(text):
        files.keep_base(workspace, name, on_disk)
    return Saved(name.id, f"Saved {name.id}{': ' * bool(changed)}{', '.join(changed)}.", warnings)
