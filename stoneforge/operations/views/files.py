"""Which view a name means, where its file is, and the text that the file began as."""

import os
import re
from pathlib import Path
from typing import Literal, NamedTuple, Self

from stoneforge.core.elements import Document, Entity, Plan, Task
from stoneforge.core.errors import StoneforgeError
from stoneforge.operations.context import Context
from stoneforge.operations.views import (
    board,
    checklist,
    forms,
    inbox,
    plan,
    review,
    session,
    standing,
)
from stoneforge.operations.views.sheet import Row, View, choice
from stoneforge.smithy import registry
from stoneforge.smithy.assignments import original_of
from stoneforge.smithy.overview import Overview, overview
from stoneforge.smithy.sessions.transcript import SessionRecord
from stoneforge.storage.workspace import Workspace

Kind = Literal["session", "review"]
_NAME = re.compile(r"(board|inbox)|(task|document|plan|session|review)s/([0-9a-z][0-9a-z.-]*)")


class Name(NamedTuple):
    kind: str
    id: str = ""

    @classmethod
    def parse(cls, text: str) -> Self | None:
        match = _NAME.fullmatch(text.removesuffix(".md"))
        return cls(match[1] or match[2], match[3] or "") if match else None

    def __str__(self) -> str:
        return f"{self.kind}s/{self.id}" if self.id else self.kind

    @property
    def editable(self) -> bool:
        return self.kind in ("task", "document", "plan")

    def path(self, workspace: Workspace) -> Path:
        return workspace.views_dir / f"{self}.md"


async def resolve(ctx: Context, text: str, kind: Kind | None = None) -> Name:
    if named := Name.parse(text.strip().lower()):
        if not named.id:
            return named
        text = named.id
        kind = (
            "session" if named.kind == "session" else "review" if named.kind == "review" else kind
        )
    if await (await ctx.smithy()).records.get(SessionRecord, text):
        return Name("session", text)
    try:
        element = await ctx.quarry.get(text)
    except StoneforgeError as error:
        if text.lower().startswith("el-"):
            raise
        try:
            return Name("session", (await registry.find_agent(ctx.quarry, text)).id)
        except StoneforgeError:
            message = f"There is no view {text[:100]!r}. Name board, inbox or an id."
            raise StoneforgeError("NOT_FOUND", message) from error
    if isinstance(element, Entity):
        return Name("session", (await registry.find_agent(ctx.quarry, element.id)).id)
    if isinstance(element, Task) and kind:
        return Name(kind, original_of(element) or element.id)
    if isinstance(element, Task | Document | Plan) and not kind:
        return Name(element.type, element.id)
    what = f"{kind} view" if kind else "view"
    raise StoneforgeError("TYPE_MISMATCH", f"The {element.type} {element.id} has no {what}.")


async def render(ctx: Context, name: Name, now: Overview | None = None) -> View:
    """`now` spares working out the overview again."""
    if name.kind == "review":
        return await review.render(ctx, name.id)
    quarry, smithy = ctx.quarry, await ctx.smithy()
    now = now or await overview(smithy)
    if name.kind == "board":
        return await board.render(quarry, now)
    if name.kind == "inbox":
        return await inbox.render(ctx, now)
    if name.kind == "session":
        return await session.render(smithy, name.id, now)
    element = await quarry.get(name.id)
    if element.type != name.kind or not isinstance(element, Task | Document | Plan):
        raise StoneforgeError("TYPE_MISMATCH", f"{name.id} is not a {name.kind}.")
    text = await (
        plan.render(quarry, element) if isinstance(element, Plan) else forms.render(quarry, element)
    )
    offered = standing.element_choices(element, now)
    choices = tuple(each for each in offered if each.params != {"name": element.id})
    if isinstance(element, Task) and "source" in element.metadata:
        choices += (choice("Go to its place in the code", "visit", id=element.id),)
    return View(text, (Row(0, text.count("\n") + 1, element.id, choices),))


def same_meaning(name: Name, one: str, other: str) -> bool:
    """Whether two texts of a view differ in layout alone, so that the user's may stay."""
    if name.kind == "plan":
        return checklist.meaning(one) == checklist.meaning(other)
    fields = forms.TASK if name.kind == "task" else forms.DOCUMENT
    return name.editable and forms.meaning(one, fields) == forms.meaning(other, fields)


def read(path: Path) -> str | None:
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return None


def _base_file(workspace: Workspace, key: Name | str) -> Path:
    return workspace.private_dir / "views" / f"{key}.md"


def base_of(workspace: Workspace, key: Name | str) -> str | None:
    """The file's text when it last agreed with the store."""
    return read(_base_file(workspace, key))


def keep_base(workspace: Workspace, key: Name | str, text: str) -> None:
    _replace(_base_file(workspace, key), text)


def write(workspace: Workspace, name: Name, text: str, *, force: bool = False) -> bool:
    """Bring the file up to date, unless it holds edits that were saved but never applied."""
    path = name.path(workspace)
    # A cloned repository may hold links here, by which we must not be led to write elsewhere.
    if path.parent.resolve() != path.parent:
        raise StoneforgeError("PERMISSION_DENIED", f"{path.parent} is behind a symbolic link.")
    old = read(path)
    if name.editable:
        if not force and old not in (None, text, base_of(workspace, name) or old):
            return False
        keep_base(workspace, name, text)
    if old != text:
        _replace(path, text)
    return old != text


def _replace(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    with draft.open("x", encoding="utf-8", errors="replace", newline="\n") as file:
        file.write(text)
    draft.replace(path)
