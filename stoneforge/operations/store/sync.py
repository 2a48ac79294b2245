"""Share the store through git, and move it in and out of other folders."""

from typing import Annotated

from stoneforge.operations.context import Context
from stoneforge.operations.fields import DryRun, about
from stoneforge.operations.roles import READERS
from stoneforge.operations.table import Params, operation
from stoneforge.operations.wording import count
from stoneforge.quarry.problems import Problem
from stoneforge.quarry.sync import Committed, Exported, Imported, SyncStatus


def _problems(problems: list[Problem], most: int = 20) -> list[str]:
    lines = [
        f"  {each.file}:{each.line}: {each.message}" if each.file else f"  {each.message}"
        for each in problems[:most]
    ]
    return lines + [f"  and {len(problems) - most:,} more (see --json)"] * (len(problems) > most)


def _committed(done: Committed) -> str:
    return (
        f"Committed the sync files as {done.commit[:8]}." if done.commit else "Nothing to commit."
    )


class Commit(Params, frozen=True):
    force: Annotated[bool, about("Commit even a file over 100 MiB, which GitHub refuses.")] = False


@operation("sync", say=_committed)
async def commit(ctx: Context, params: Commit) -> Committed:
    """Commit the sync files, and nothing else. Nothing is pushed."""
    return await ctx.quarry.sync.commit(force=params.force)


class Status(SyncStatus, frozen=True, kw_only=True):
    problems: list[Problem]


def _status(status: Status) -> str:
    if not status.shared:
        lines = ["The workspace is local. `sf init` shares it through git."]
    elif status.unexported or status.uncommitted:
        lines = ["There are changes that are not committed. Run `sf sync`."]
    else:
        lines = ["Everything is committed."]
    if status.waiting and status.unexported:
        lines.append(f"Export waits because {status.waiting}.")
    if status.offered:
        lines.append(f"This branch has {count(status.offered, 'new line')}. Run `sf import`.")
    if status.problems:
        lines += [f"{count(len(status.problems), 'problem')}:", *_problems(status.problems)]
    return "\n".join(lines)


@operation("sync.status", roles=READERS, say=_status)
async def status(ctx: Context, params: Params) -> Status:
    """Show what is not yet shared, and any bad lines or conflicts."""
    found = await ctx.quarry.sync.status()
    fields = {name: getattr(found, name) for name in found.__struct_fields__}
    return Status(**fields, problems=await ctx.quarry.sync.problems())


class Export(Params, frozen=True):
    output: Annotated[str | None, about("Write a snapshot, which upstream imports, here.")] = None
    include_ephemeral: Annotated[bool, about("Put ephemeral workflows in the snapshot.")] = False
    full: Annotated[bool, about("Accepted for upstream's scripts; nothing is left out.")] = False


def _exported(done: Exported) -> str:
    if not (done.elements_exported or done.dependencies_exported):
        return "There was nothing new to write."
    return (
        f"Wrote {count(done.elements_exported, 'line')} to {done.elements_file}\n"
        f"Wrote {count(done.dependencies_exported, 'line')} to {done.dependencies_file}"
    )


@operation("sync.export", flags={"output": "-o", "full": "-f"}, say=_exported)
async def export(ctx: Context, params: Export) -> Exported:
    """Append what the sync files lack, or write a snapshot to a folder."""
    if params.output:
        return await ctx.quarry.sync.snapshot(params.output, params.include_ephemeral)
    return await ctx.quarry.sync.export()


class Import(Params, frozen=True):
    input: Annotated[str | None, about("A folder or a JSONL file. Unset: the sync files.")] = None
    dry_run: DryRun = False


def _imported(done: Imported) -> str:
    lines = [
        f"{'Would import' if done.dry_run else 'Imported'} "
        f"{count(done.elements_imported, 'element line')} and "
        f"{count(done.dependencies_imported, 'dependency line')}; {done.skipped:,} already known."
    ]
    for noun, problems in (("conflict", done.conflicts), ("bad line", done.errors)):
        if problems:
            lines += [f"{count(len(problems), noun)}:", *_problems(problems)]
    return "\n".join(lines)


@operation(
    "sync.import",
    positional=("input",),
    flags={"input": "-i", "dry_run": "-n"},
    say=_imported,
    failed=lambda done: bool(done.errors),
)
async def import_(ctx: Context, params: Import) -> Imported:
    """Merge in this branch's sync files, a folder, or one JSONL file."""
    return await ctx.quarry.sync.import_(params.input, params.dry_run)
