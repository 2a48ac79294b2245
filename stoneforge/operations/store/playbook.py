"""Playbooks."""

from typing import Annotated

from msgspec.structs import replace

from stoneforge.core.elements import Playbook
from stoneforge.core.errors import StoneforgeError
from stoneforge.core.wording import one_line
from stoneforge.operations.context import Context
from stoneforge.operations.fields import TAG, Tags, about
from stoneforge.operations.paging import Page, Paged, page
from stoneforge.operations.roles import READERS
from stoneforge.operations.store.workflow import Variables, read_variables
from stoneforge.operations.table import Params, Result, operation, to_json
from stoneforge.operations.wording import count
from stoneforge.quarry.playbooks import rules, shelf

Name = Annotated[str, about("Name or id of the playbook.")]


class Create(Params, frozen=True):
    name: Annotated[str, about("Its name.")]
    title: Annotated[str, about("Title of its workflows; it may hold {{variables}}.")]
    steps: Annotated[tuple[str, ...], about("A step, as id:title or id:title:dep1,dep2.")] = ()
    variables: Annotated[tuple[str, ...], about("As name:type[:default][:required].")] = ()
    extends: Annotated[tuple[str, ...], about("A playbook to inherit from.")] = ()
    tags: Tags = ()


@operation(
    "playbook.create",
    positional=("name",),
    flags={**TAG, "name": "-n", "title": "-t", "steps": "-s --step", "variables": "--variable"},
    say=lambda made: f"Created playbook {made.id}  {made.name}",
)
async def create(ctx: Context, params: Create) -> Playbook:
    """Store a simple playbook. For more, write .stoneforge/playbooks/NAME.playbook.yaml."""
    from stoneforge.quarry.playbooks.text import read_playbook_text

    # JSON is YAML, so these words get the very checks that a file does.
    text = to_json(
        {
            "name": params.name,
            "title": params.title,
            "extends": params.extends,
            "steps": [_step(each) for each in params.steps],
            "variables": [_variable(each) for each in params.variables],
        }
    )
    playbook, reading = read_playbook_text(text.decode())
    if playbook is None:
        raise StoneforgeError("INVALID_INPUT", "\n".join(p.message for p in reading.problems))
    async with ctx.write():
        return await shelf.create(ctx.quarry, replace(playbook, tags=params.tags))


def _step(words: str) -> dict[str, object]:
    id, _, rest = words.partition(":")
    title, colon, after = rest.rpartition(":")
    if not colon or after.startswith(" "):  # "Fix: the build" is all title.
        title, after = rest, ""
    return {"id": id, "title": title, "depends_on": after}


def _variable(words: str) -> dict[str, object]:
    name, kind, default, required, *_ = [*words.split(":", 3), "", "", ""]
    needed = "true" if required == "required" else required or not default
    return {"name": name, "type": kind or "string", "default": default or None, "required": needed}


class Listed(Result, frozen=True):
    id: str
    name: str
    title: str
    steps: int | None
    source: str


@operation(
    "playbook.list",
    roles=READERS,
    columns=("name", "steps", "title", "source"),
    empty="No playbooks. Put one in .stoneforge/playbooks/NAME.playbook.yaml.",
)
async def list_playbooks(ctx: Context, params: Paged) -> Page[Listed]:
    """List the playbooks in files and in the store."""
    rows = []
    root = ctx.quarry.workspace.root
    for name, file in shelf.files(ctx.quarry).items():
        source = str(file.relative_to(root) if file.is_relative_to(root) else file)
        try:
            each = shelf.read_file(file)
            rows.append(Listed(each.name, each.name, each.title, len(each.steps), source))
        except StoneforgeError:
            rows.append(Listed(name, name, f"(see `sf playbook validate {name}`)", None, source))
    for each in await ctx.quarry.list(Playbook):
        rows.append(Listed(each.id, each.name, each.title, len(each.steps), "store"))
    return page(sorted(rows, key=lambda row: row.name), params)


class Show(Params, frozen=True):
    id: Name


def _shown(playbook: Playbook) -> str:
    lines = [f"{playbook.name}  {one_line(playbook.title)}"]
    for variable in playbook.variables:
        notes = [variable.type, *["required"] * (variable.required and variable.default is None)]
        if variable.enum:
            notes.append(" | ".join(map(rules.as_text, variable.enum)))
        if variable.default is not None:
            notes.append(f"default {rules.as_text(variable.default)}")
        lines.append(f"  --var {variable.name}=  ({', '.join(notes)}) {variable.description or ''}")
    for step in playbook.steps:
        after = f"  after {', '.join(step.depends_on)}" * bool(step.depends_on)
        runs = f"  runs {step.runtime}" * (step.step_type == "function")
        only = f"  if {step.condition}" * bool(step.condition)
        lines.append(f"  {step.id}: {one_line(step.title)}{runs}{after}{only}")
    return "\n".join(line.rstrip() for line in lines)


@operation("playbook.show", roles=READERS, positional=("id",), say=_shown)
async def show(ctx: Context, params: Show) -> Playbook:
    """Show a playbook with all that it inherits."""
    return await shelf.resolved(ctx.quarry, await shelf.find(ctx.quarry, params.id))


class Validate(Show, frozen=True):
    var: Variables = ()


class Valid(Result, frozen=True):
    name: str
    steps: list[str]
    valid: bool = True


@operation(
    "playbook.validate",
    roles=READERS,
    positional=("id",),
    say=lambda ok: "\n  ".join([f"{ok.name} is valid: {count(len(ok.steps), 'step')}.", *ok.steps]),
)
async def validate(ctx: Context, params: Validate) -> Valid:
    """Check a playbook; with variables, also show the steps that they give."""
    whole = await show(ctx, params)
    if not params.var:
        return Valid(whole.name, [step.title for step in whole.steps])
    values = rules.bind(whole.variables, read_variables(params.var))
    return Valid(
        whole.name, [rules.fill(s.title, values) for s in rules.chosen_steps(whole, values)]
    )
