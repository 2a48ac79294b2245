"""`Quarry.dependencies`: edges between elements, and the gates on them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from stoneforge.core.edges import ApprovalGate, Edge, EdgeType, TimerGate, edge_type, read_gate
from stoneforge.core.elements import Element
from stoneforge.core.errors import ErrorCode, StoneforgeError
from stoneforge.quarry import graph, lookup
from stoneforge.quarry.editing import Editor
from stoneforge.storage.cache import Database

if TYPE_CHECKING:
    from stoneforge.quarry.api import Quarry


class Dependencies:
    def __init__(self, quarry: Quarry) -> None:
        self._quarry = quarry
        self._read = quarry.engine.read

    async def add(
        self,
        blocked: str,
        blocker: str,
        type: str = EdgeType.BLOCKS,
        metadata: dict[str, Any] | None = None,
        *,
        actor: str | None = None,
    ) -> Edge:
        """Add an edge. A duplicate is refused, and so is a cycle of any length."""
        async with self._quarry.write(actor) as batch:
            return await batch.add_edge(blocked, blocker, type, metadata)

    async def remove(
        self, blocked: str, blocker: str, type: str = EdgeType.BLOCKS, *, actor: str | None = None
    ) -> Edge:
        async with self._quarry.write(actor) as batch:
            return await batch.remove_edge(blocked, blocker, type)

    async def get(self, blocked: str, blocker: str, type: str = EdgeType.BLOCKS) -> Edge | None:
        return await self._read(lambda db: graph.find_edge(db, blocked, blocker, type))

    async def of(self, id: str, type: str | None = None) -> list[Edge]:
        """The edges from this element, oldest first. They include all of its `relates-to`."""
        return await self._read(lambda db: graph.edges_at(db, id, "blocked", type))

    async def dependents(self, id: str, type: str | None = None) -> list[Edge]:
        """The edges to this element, oldest first."""
        return await self._read(lambda db: graph.edges_at(db, id, "blocker", type))

    async def blockers(self, id: str) -> list[Element]:
        """What this element directly waits for through `blocks`, finished or not."""
        return await self._read(lambda db: graph.neighbours(db, id, "blocked", "blocks"))

    async def dependants(self, id: str) -> list[Element]:
        """What directly waits for this element through `blocks`."""
        return await self._read(lambda db: graph.neighbours(db, id, "blocker", "blocks"))

    async def parents(self, id: str) -> list[Element]:
        return await self._read(lambda db: graph.neighbours(db, id, "blocked", "parent-child"))

    async def children(self, id: str) -> list[Element]:
        return await self._read(lambda db: graph.neighbours(db, id, "blocker", "parent-child"))

    async def detect_cycle(
        self, blocked: str, blocker: str, type: str = EdgeType.BLOCKS, max_depth: int = 100
    ) -> graph.CycleCheck:
        """Whether adding this edge would close a cycle within `max_depth` steps of the blocker."""

        def check(db: Database) -> graph.CycleCheck:
            waiter, awaited = (lookup.get(db, id, Element).id for id in (blocked, blocker))
            return graph.detect_cycle(db, waiter, awaited, edge_type(type), max_depth)

        return await self._read(check)

    async def tree(self, id: str, depth: int = 5) -> graph.Tree:
        return await self._read(lambda db: graph.tree(db, id, depth))

    async def why_blocked(self, id: str, limit: int | None = None) -> list[graph.Cause]:
        """The unmet edges, depth first down to the root causes; none if it is not blocked."""
        return await self._read(lambda db: graph.why_blocked(db, id, limit))

    async def approve(self, blocked: str, blocker: str, actor: str | None = None) -> Edge:
        """Give the actor's approval at an approval gate that lists them."""
        return await self._vote(blocked, blocker, actor, approving=True)

    async def revoke_approval(self, blocked: str, blocker: str, actor: str | None = None) -> Edge:
        return await self._vote(blocked, blocker, actor, approving=False)

    async def satisfy(self, blocked: str, blocker: str, actor: str | None = None) -> Edge:
        """Open an external or webhook gate."""

        def edit(editor: Editor) -> Edge:
            edge = editor.edge(blocked, blocker, EdgeType.AWAITS)
            gate = read_gate(edge.metadata)
            if isinstance(gate, TimerGate | ApprovalGate):
                how = "opens by itself" if isinstance(gate, TimerGate) else "needs its approvers"
                raise StoneforgeError(ErrorCode.INVALID_INPUT, f"That gate {how}.")
            opened = {"satisfied": True, "satisfiedAt": batch.now, "satisfiedBy": batch.actor}
            return edge if gate.satisfied else editor.update_edge(edge, edge.metadata | opened)

        async with self._quarry.write(actor) as batch:
            return await batch.step(edit)

    async def _vote(self, blocked: str, blocker: str, actor: str | None, approving: bool) -> Edge:
        def edit(editor: Editor) -> Edge:
            edge = editor.edge(blocked, blocker, EdgeType.AWAITS)
            gate = read_gate(edge.metadata)
            if not isinstance(gate, ApprovalGate):
                raise StoneforgeError(ErrorCode.INVALID_INPUT, "That is not an approval gate.")
            if batch.actor not in gate.required_approvers:
                listed = ", ".join(gate.required_approvers)
                raise StoneforgeError(
                    ErrorCode.PERMISSION_DENIED, f"Only {listed} may approve that."
                )
            others = [id for id in gate.current_approvers if id != batch.actor]
            approvers = [*others, batch.actor] if approving else others
            return editor.update_edge(edge, edge.metadata | {"currentApprovers": approvers})

        async with self._quarry.write(actor) as batch:
            return await batch.step(edit)
