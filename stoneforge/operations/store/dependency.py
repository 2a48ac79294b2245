"""Dependencies and gates."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from msgspec import Meta

from stoneforge.core.edges import BLOCKING, Edge, EdgeType
from stoneforge.core.elements import Library, Plan, Task
from stoneforge.core.wording import one_line
from stoneforge.operations.agent_rules import require_editable
from stoneforge.operations.context import Context
from stoneforge.operations.fields import Id, about
from stoneforge.operations.roles import DIRECTOR, EVERYONE, READERS
from stoneforge.operations.table import Params, Result, operation
from stoneforge.operations.wording import title
from stoneforge.quarry import documents, entities, plans
from stoneforge.quarry.graph import Cause, CycleCheck, Node, Tree

_FLAGS = {"type": "-t", "metadata": "-m"}
# These hold work back or speak for someone, in ways that only the human may arrange.
_HUMAN_ONLY = {"awaits", "parent-child", "approved-by", "mentions", "replies-to"}
_VERBS = {"blocks": "waits for", "parent-child": "is part of", "awaits": "awaits a gate on"}


def _sentence(edge: Edge) -> str:
    return f"{edge.blocked_id} {_VERBS.get(edge.type, edge.type)} {edge.blocker_id}"


class Pair(Params, frozen=True):
    blocked_id: Annotated[str, about("The element that waits.")]
    blocker_id: Annotated[str, about("The element that it waits for.")]


class Typed(Pair, frozen=True):
    type: Annotated[EdgeType, about("Kind of dependency.")] = EdgeType.BLOCKS


class Add(Typed, frozen=True):
    metadata: Annotated[dict[str, Any] | None, about("JSON: the gate of an `awaits`.")] = None


_PAIR = ("blocked_id", "blocker_id")


async def _check_agent(ctx: Context, params: Typed, *, removing: bool) -> None:
    if params.type in _HUMAN_ONLY:
        ctx.require_human(f"change {params.type} dependencies")
    if not ctx.caller.is_human and (removing or params.type in BLOCKING):
        await require_editable(ctx, await ctx.quarry.get(params.blocked_id))


@operation(
    "dependency.add", roles=EVERYONE, tools=DIRECTOR, positional=_PAIR, flags=_FLAGS, say=_sentence
)
async def add(ctx: Context, params: Add) -> Edge:
    """Make one element wait for another, or relate them in some other way."""
    api = ctx.quarry
    async with ctx.write() as batch:
        await _check_agent(ctx, params, removing=False)
        ends = await api.get(params.blocked_id), await api.get(params.blocker_id)
        match params.type, *ends:
            case EdgeType.PARENT_CHILD, Task() as task, Plan() as plan:
                await plans.add_task(api, plan.id, task.id)
            case EdgeType.PARENT_CHILD, Library() as inner, Library() as outer:
                await documents.nest(api, inner.id, outer.id)
            case _:
                metadata = await _with_approver_ids(ctx, params.metadata or {})
                return await batch.add_edge(ends[0].id, ends[1].id, params.type, metadata)
        edge = await api.dependencies.get(ends[0].id, ends[1].id, params.type)
        assert edge
        return edge


async def _with_approver_ids(ctx: Context, gate: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(names := gate.get("requiredApprovers"), list):
        return gate
    ids = [(await entities.resolve(ctx.quarry, str(name))).id for name in names]
    return gate | {"requiredApprovers": ids}


@operation(
    "dependency.remove",
    roles=EVERYONE,
    tools=DIRECTOR,
    positional=_PAIR,
    flags=_FLAGS,
    say=lambda edge: f"Removed: {_sentence(edge)}",
)
async def remove(ctx: Context, params: Typed) -> Edge:
    """Remove a dependency."""
    async with ctx.write() as batch:
        await _check_agent(ctx, params, removing=True)
        edge = await batch.remove_edge(params.blocked_id, params.blocker_id, params.type)
        if edge.type == EdgeType.PARENT_CHILD:
            await plans.hold_back(ctx.quarry, edge.blocked_id, left=edge.blocker_id)
        return edge


class One(Params, frozen=True):
    id: Id


class Filter(One, frozen=True):
    type: Annotated[EdgeType | None, about("Only this kind.")] = None
    direction: Annotated[Literal["out", "in", "both"], about("From it, or to it.")] = "both"


class Edges(Result, frozen=True):
    dependencies: list[Edge]
    dependents: list[Edge]
    titles: dict[str, str]


def _edges(found: Edges) -> str:
    lines = [
        f"{_sentence(edge)}  {one_line(found.titles.get(getattr(edge, end), '(missing)'))}".rstrip()
        for end, edges in (("blocker_id", found.dependencies), ("blocked_id", found.dependents))
        for edge in edges
    ]
    return "\n".join(lines) or "No dependencies."


@operation("dependency.list", roles=READERS, positional=("id",), flags=_FLAGS, say=_edges)
async def list_edges(ctx: Context, params: Filter) -> Edges:
    """List the dependencies from and to an element."""
    api = ctx.quarry
    id = (await api.get(params.id)).id
    out = [] if params.direction == "in" else await api.dependencies.of(id, params.type)
    into = [] if params.direction == "out" else await api.dependencies.dependents(id, params.type)
    ends = await api.get_many({end for e in out + into for end in (e.blocked_id, e.blocker_id)})
    return Edges(out, into, {id: element.label for id, element in ends.items()})


class Depth(One, frozen=True):
    depth: Annotated[int, Meta(ge=1, le=100), about("Levels to follow.")] = 5


def _branches(nodes: list[Node], side: str, indent: str = "") -> Iterator[str]:
    for node in nodes:
        last = node is nodes[-1]
        notes = [node.via if node.via != "blocks" else None, getattr(node.element, "status", None)]
        notes += ["shown elsewhere" * node.repeated, "continues" * node.truncated]
        note = ", ".join(filter(None, notes))
        yield f"{indent}{'└─' if last else '├─'} {title(node.element)}  ({note})"
        yield from _branches(getattr(node, side), side, indent + ("   " if last else "│  "))


def _tree(tree: Tree) -> str:
    lines = [title(tree.root.element)]
    for heading, side in (("Depends on", "dependencies"), ("Depended on by", "dependents")):
        if nodes := getattr(tree.root, side):
            lines += ["", heading, *_branches(nodes, side)]
    return "\n".join(lines)


@operation("dependency.tree", roles=READERS, positional=("id",), flags={"depth": "-d"}, say=_tree)
async def tree(ctx: Context, params: Depth) -> Tree:
    """Draw what an element depends on, and what depends on it."""
    return await ctx.quarry.dependencies.tree(params.id, params.depth)


def _causes(causes: list[Cause]) -> str:
    lines = [
        "  " * min(cause.depth, 12) + one_line(cause.reason) + "  <- start here" * cause.root
        for cause in causes
    ]
    return "\n".join(lines) or "It is not blocked."


@operation("dependency.why", roles=READERS, positional=("id",), say=_causes)
async def why(ctx: Context, params: One) -> list[Cause]:
    """Explain why an element is blocked, down to the root causes."""
    return await ctx.quarry.dependencies.why_blocked(params.id)


def _cycle(check: CycleCheck) -> str:
    if check.cycle_path:
        return f"That would make a cycle: {' -> '.join(check.cycle_path)}"
    return f"No cycle{' within 100 steps' * check.depth_limit_reached}."


@operation("dependency.check", roles=READERS, positional=_PAIR, flags=_FLAGS, say=_cycle)
async def check(ctx: Context, params: Typed) -> CycleCheck:
    """Say whether a dependency would make a cycle."""
    dependencies = ctx.quarry.dependencies
    return await dependencies.detect_cycle(params.blocked_id, params.blocker_id, params.type)


class Approve(Pair, frozen=True):
    revoke: Annotated[bool, about("Take your approval back.")] = False


def _approvals(edge: Edge) -> str:
    gate = edge.metadata
    needed = gate.get("approvalCount") or len(gate["requiredApprovers"])
    return f"{edge.blocked_id} has {len(gate['currentApprovers'])} of {needed} approvals."


@operation("dependency.approve", positional=_PAIR, say=_approvals)
async def approve(ctx: Context, params: Approve) -> Edge:
    """Give your approval at an approval gate."""
    dependencies = ctx.quarry.dependencies
    vote = dependencies.revoke_approval if params.revoke else dependencies.approve
    return await vote(params.blocked_id, params.blocker_id, ctx.actor)


@operation("dependency.satisfy", positional=_PAIR, say="Opened the gate of {0.blocked_id}.")
async def satisfy(ctx: Context, params: Pair) -> Edge:
    """Open an external or webhook gate."""
    return await ctx.quarry.dependencies.satisfy(params.blocked_id, params.blocker_id, ctx.actor)
