"""`Quarry.priority`: how urgent a task is, given what waits for it."""

from msgspec import Struct

from stoneforge.core.elements import Task
from stoneforge.quarry import lookup
from stoneforge.storage.cache import Database
from stoneforge.storage.engine import Engine

# Unfinished tasks joined to :id by `blocks` edges, leaving each by the end named first.
_CHAIN = """
WITH RECURSIVE chain(id) AS (
    SELECT :id UNION SELECT x.id FROM chain
        CROSS JOIN edges e ON e.{} = chain.id AND e.type = 'blocks'
        CROSS JOIN elements x ON x.id = e.{} AND x.type = 'task' AND NOT x.done
) SELECT id FROM chain WHERE id != :id
"""


class EffectivePriority(Struct, frozen=True, rename="camel"):
    base_priority: int
    effective_priority: int
    dependent_influencers: list[str]
    """The waiting tasks from which the effective priority comes."""
    is_influenced: bool


class AggregateComplexity(Struct, frozen=True, rename="camel"):
    base_complexity: int
    aggregate_complexity: int
    dependency_count: int


class Priority:
    def __init__(self, engine: Engine) -> None:
        self._read = engine.read

    async def effective(self, id: str) -> EffectivePriority:
        """The most urgent priority among the task and the unfinished tasks that wait for it."""

        def query(db: Database) -> EffectivePriority:
            task = lookup.get(db, id, Task)
            row = db.execute("SELECT effective FROM elements WHERE id = ?", (task.id,)).fetchone()
            influenced = row[0] < task.priority
            waiting = _chain(db, task, "blocker", "blocked") if influenced else []
            lenders = [other.id for other in waiting if other.priority == row[0]]
            return EffectivePriority(task.priority, row[0], lenders, influenced)

        return await self._read(query)

    async def aggregate_complexity(self, id: str) -> AggregateComplexity:
        """The task's complexity plus that of every unfinished task it waits for."""

        def query(db: Database) -> AggregateComplexity:
            task = lookup.get(db, id, Task)
            blockers = _chain(db, task, "blocked", "blocker")
            total = sum(each.complexity for each in (task, *blockers))
            return AggregateComplexity(task.complexity, total, len(blockers))

        return await self._read(query)


def _chain(db: Database, task: Task, *ends: str) -> list[Task]:
    ids = [id for (id,) in db.execute(_CHAIN.format(*ends), {"id": task.id})]
    return list(lookup.find_many(db, ids, Task).values())
