"""What unlanded work is changing, and where tasks meet."""

from typing import Annotated

from msgspec import Meta

from stoneforge.core.elements import Task
from stoneforge.operations.context import Context
from stoneforge.operations.paging import Page, Paged, page
from stoneforge.operations.roles import EVERYONE, WORKER
from stoneforge.operations.table import Result, operation
from stoneforge.smithy.landing import overlap
from stoneforge.smithy.landing.changes import in_repository
from stoneforge.smithy.landing.overlap import Overlap, Range


def _spans(lines: tuple[Range, ...]) -> str:
    return ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in lines)


class Where(Paged, frozen=True, kw_only=True):
    path: Annotated[str | None, Meta(description="Only this file of the repository.")] = None


@operation(
    "overlap.list",
    roles=EVERYONE,
    columns={
        "file": "path",
        "tasks": "tasks",
        "lines": lambda found: _spans(found.lines) or "not the same ones",
    },
    empty="No two tasks are changing the same file.",
)
async def list_overlaps(ctx: Context, params: Where) -> Page[Overlap]:
    """List the files that two unlanded tasks both change, with the lines where they meet."""
    found = overlap.overlaps(await overlap.footprints((await ctx.smithy()).records))
    wanted = params.path and in_repository(ctx.quarry.workspace, params.path)
    return page([each for each in found if wanted in (None, each.path)], params)


class Changing(Result, frozen=True):
    path: str
    task: str
    title: str
    base: str
    """The commit in which `lines` are numbered."""
    lines: tuple[Range, ...]


@operation(
    "overlap.files",
    roles=EVERYONE,
    tools=WORKER,
    columns={"file": "path", "lines": lambda f: _spans(f.lines), "task": "task", "title": "title"},
    empty="No task is changing anything.",
)
async def files(ctx: Context, params: Where) -> Page[Changing]:
    """List the files and lines that unlanded tasks have changed, uncommitted edits included."""
    found = await overlap.footprints((await ctx.smithy()).records)
    tasks = await ctx.quarry.get_many([each.id for each in found], Task)
    wanted = params.path and in_repository(ctx.quarry.workspace, params.path)
    rows = [
        Changing(path, each.id, tasks[each.id].title, each.base, lines)
        for each in found
        for path, lines in each.files.items()
        if each.id in tasks and wanted in (None, path)
    ]
    return page(sorted(rows, key=lambda row: row.path), params)
