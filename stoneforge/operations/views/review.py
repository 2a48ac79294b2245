"""A task's change as a diff, with the comments on it."""

import codecs
import re

from stoneforge.operations.context import Context
from stoneforge.operations.table import invoke
from stoneforge.operations.team.review import Review
from stoneforge.operations.views import standing
from stoneforge.operations.views.sheet import Sheet, View, choice, excerpt, fenced, printable, short
from stoneforge.smithy.api import Smithy
from stoneforge.smithy.jobs import Job, Phase
from stoneforge.smithy.landing import changes
from stoneforge.smithy.landing.entries import Comment, Entry
from stoneforge.smithy.landing.overlap import Footprint
from stoneforge.smithy.worktrees.repository import git_for

MOST_LINES = 5000


async def stamp(smithy: Smithy, id: str) -> object:
    """Differs whenever the view would. Rendering runs git, which this does not."""
    records = smithy.records
    job = await records.get(Job, id)
    found = [await records.get(kind, id) for kind in (Entry, Footprint)]
    return job and job.phase, found, await records.all(Comment, id)


async def render(ctx: Context, id: str) -> View:
    shown: Review = await invoke(ctx, "review.show", {"id": id})
    diff = await changes.diff_between(git_for(ctx.quarry.workspace), shown.base, shown.head)
    job = await (await ctx.smithy()).records.get(Job, shown.id)
    queued = job is not None and job.phase is Phase.SUBMITTED
    sheet = Sheet()
    sheet.add(f"# {shown.id} {short(shown.title)}", "")
    sheet.add(
        f"Round {shown.round}, {shown.head[:8]} for {shown.target}: {short(shown.reason, 300)}"
    )
    if tests := shown.tests:
        verdict = "failed, then passed" if tests.flaky else "passed" if tests.passed else "failed"
        sheet.add(f"The tests {verdict} in {tests.duration_ms / 1000:.1f} s.")
        if not tests.passed:
            sheet.add("", fenced("\n".join(printable(tests.output).strip().split("\n")[-30:])))
    if queued:
        sheet.add("To comment, type below a line, then choose a code action.")
    if shown.message:
        sheet.add("", *excerpt(shown.message, 30, "> "))
    sheet.gap()
    for file in shown.files[:200]:
        size = "binary" if file.binary else f"+{file.added} -{file.removed}"
        name = f"{file.old_path} → {file.path}" if file.old_path else file.path
        guarded = " (protected)" * (file.path in shown.protected)
        sheet.add(f"- {file.status} {short(name, 400)} {size}{guarded}")
    comments = [each for each in shown.comments if each.commit == shown.head and each.line]
    elsewhere = [each for each in shown.comments if each not in comments]

    parts = re.split(r"(?m)^diff --git ", diff)[1:]
    for number, part in enumerate(parts):
        if len(sheet.lines) > MOST_LINES:
            sheet.heading(f"{len(parts) - number:,} more files: `sf review diff {shown.id}`")
            break
        _file(sheet, shown.id, part, comments)
    if elsewhere := elsewhere + comments:
        sheet.heading("Other comments")
        for each in elsewhere:
            _comment(sheet, each, ":".join(str(p) for p in (each.path, each.line) if p))

    verdicts = [
        choice("Approve", "task.approve", id=shown.id, commit=shown.head),
        choice("Request changes", "review.request-changes", "message", id=shown.id),
    ]
    if any(not each.sent for each in shown.comments):
        verdicts[1] = choice("Request changes", "review.request-changes", id=shown.id)
    session = choice("Read the session", "view.show", name=shown.id, kind="session")
    return sheet.view(shown.id, [*verdicts * queued, session, standing.open_choice(shown.id)])


def _path(header: str) -> str:
    named = re.findall(r"(?m)^(?:--- |\+\+\+ |rename to )(?!/dev/null)(.+?)\t?$", header)
    first = header.partition("\n")[0]
    name = named[-1] if named else first[len(first) // 2 + 1 :]
    if name.startswith('"'):
        name = codecs.escape_decode(name[1:-1].encode())[0].decode(errors="replace")
    return name if f"rename to {name}" in header else name[2:]


def _file(sheet: Sheet, id: str, part: str, comments: list[Comment]) -> None:
    """Add one file's diff, and take the comments that it shows out of `comments`."""
    header, marker, body = part.partition("\n@@")
    path = _path(header)
    sheet.heading(short(path, 400))
    if not marker:
        sheet.add(*excerpt(header.partition("\n")[2], 10))
        return
    opening, _, closing = fenced(body, "diff").partition("\n")
    closing = closing.rpartition("\n")[2]
    lines = f"@@{body}".removesuffix("\n").split("\n")
    sheet.add(opening)
    at = 0
    for line in lines[:MOST_LINES]:
        if hunk := re.match(r"@@ \S+ \+(\d+)", line):
            at = int(hunk[1]) - 1
        present = not line.startswith(("@", "-", "\\"))
        at += present
        place = f"{path}:{max(1, at + line.startswith(('@', '-')))}"
        comment = choice("Comment on this line", "review.comment", "text", id=id, path=place)
        sheet.row(None, [comment], printable(line.replace("\r", ""))[:2000], lens=False)
        if here := [
            c for c in comments if present and (c.path, c.end_line or c.line) == (path, at)
        ]:
            sheet.add(closing)
            for each in here:
                _comment(sheet, each, "")
                comments.remove(each)
            sheet.add(opening)
    sheet.add(closing)
    if len(lines) > MOST_LINES:
        sheet.add(f"… and {len(lines) - MOST_LINES:,} more lines: `sf review diff {id}`")


def _comment(sheet: Sheet, said: Comment, place: str) -> None:
    state = f"round {said.round}" if said.sent else "not sent yet"
    title = f"> **{short(said.author)}** {short(place, 400)}".rstrip() + f" ({state})"
    remove = [choice("Remove the comment", "review.uncomment", comment=said.id)] * (not said.sent)
    sheet.row(said.id, remove, title, *excerpt(said.text, 100, "> "), "")
