"""Lists of elements: filtered, ordered and paged in SQL."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict

from msgspec import Struct

from stoneforge.core.codec import E
from stoneforge.core.elements import BlockedTask, Element, ReadyTask, Task
from stoneforge.core.errors import ErrorCode, StoneforgeError
from stoneforge.core.timestamps import now
from stoneforge.quarry.lookup import BODY, type_name
from stoneforge.quarry.pages import Page
from stoneforge.storage.cache import Database, json_list
from stoneforge.storage.derived import UNMET


class Filters(TypedDict, total=False):
    """All must hold. None is the same as leaving one out."""

    status: str | Iterable[str] | None
    """Besides the stored ones, `blocked`."""
    priority: int | None
    task_type: str | None
    assignee: str | None
    """An entity's id, which also matches its teams."""
    unassigned: bool
    tags: Iterable[str] | None
    parent: str | None
    ids: Iterable[str] | None
    text: str | None
    """Part of the title or name, in any case."""
    source_path: str | None
    created_by: str | None
    fields: Mapping[str, str | int | bool | None] | None
    """Values by dotted JSON name, such as `channelId` or `metadata.agent.agentRole`."""
    include_deleted: bool
    include_ephemeral: bool
    order: Literal["newest", "oldest", "updated", "priority"] | None
    limit: int | None
    offset: int


class Counts(Struct, frozen=True, rename="camel"):
    ready: int
    blocked: int
    by_status: dict[str, int]


_ORDERS = {
    "newest": "created_at DESC, id DESC",
    "oldest": "created_at, id",
    "updated": "updated_at DESC, id",
    "priority": "priority, created_at, id",
}
_READY = "ready_at < '~' AND ready_at <= :now"
_BLOCKED = "blocked_until > '' AND type = 'task' AND blocked_until > :now"
_EQUAL = {
    "priority": "priority",
    "task_type": "task_type",
    "source_path": "source",
    "created_by": "created_by",
}
_TEAMS = """
SELECT t.id FROM elements t, json_each(t.body, '$.members') m
WHERE t.type = 'team' AND t.deleted = 0 AND m.value = :assignee UNION SELECT :assignee
"""
# Derived fields are spliced into the stored JSON, so that a long list is never decoded.
_OPENED = "substr(CAST(body AS BLOB), 1, length(CAST(body AS BLOB)) - 1)"
_READY_BODY = f"""CAST({_OPENED} || ',"effectivePriority":' || effective
    || iif(effective < priority, ',"priorityInfluenced":true}}', ',"priorityInfluenced":false}}')
    AS BLOB)"""
_BLOCKED_BODY = f"""CAST({_OPENED} || ',' || substr((
    SELECT json_object('blockedBy', e.blocker, 'blockReason', CASE
        WHEN e.type = 'blocks' THEN 'Waits for ' || e.blocker
        WHEN json_extract(e.body, '$.metadata.externalSystem') = 'workflow-steps'
            THEN 'Waits for step ' || json_extract(e.body, '$.metadata.externalId')
        WHEN e.type = 'awaits' THEN 'Waits at a gate ('
            || coalesce(json_extract(e.body, '$.metadata.gateType'), 'unreadable') || ')'
        WHEN b.type IN ('plan', 'workflow') THEN 'Its ' || b.type || ' ' || b.id || ' is blocked'
        ELSE 'Waits for its parent ' || b.id END)
    FROM edges e LEFT JOIN elements b ON b.id = e.blocker
    WHERE e.blocked = elements.id AND {UNMET} ORDER BY e.created_at LIMIT 1), 2) AS BLOB)"""


def elements(db: Database, kind: type[E], filters: Filters) -> Page[E]:
    where, values = _conditions(filters)
    statuses = values.get("statuses", "")
    index = None
    if not (filters.get("include_deleted") or "tombstone" in statuses):
        where.append("deleted = 0")
        index = "by_status" if kind is Task and "status" in values else None
    if kind is not Element:
        where.append(f"type = '{type_name(kind)}'")
    query = _Query(_source(filters, index), " AND ".join(where) or "1", values)
    return _page(db, kind, BODY, query, _ORDERS[filters.get("order") or "newest"], filters)


def ready(db: Database, filters: Filters) -> Page[ReadyTask]:
    where, values = _conditions(filters)
    where += [_READY] if filters.get("include_ephemeral") else [_READY, "NOT in_ephemeral"]
    limit = filters.get("limit")
    index = "ready_whole" if limit is None or limit > 1000 else "ready"
    query = _Query(_source(filters, index), " AND ".join(where), values)
    order = _ORDERS.get(filters.get("order") or "", "effective, priority, created_at DESC, id")
    return _page(db, ReadyTask, _READY_BODY, query, order, filters)


def blocked(db: Database, filters: Filters) -> Page[BlockedTask]:
    where, values = _conditions(filters)
    query = _Query(_source(filters, "blocked"), " AND ".join([*where, _BLOCKED]), values)
    order = _ORDERS[filters.get("order") or "newest"]
    return _page(db, BlockedTask, _BLOCKED_BODY, query, order, filters)


def blocked_among(db: Database, ids: list[str]) -> set[str]:
    """For many tasks it gives all that are blocked, which one index holds and is quicker."""
    filters = Filters(status="blocked", ids=ids if len(ids) < 2000 else None)
    where, values = _conditions(filters)
    sql = f"SELECT id FROM {_source(filters, 'blocked')} WHERE {' AND '.join(where)}"
    return {id for (id,) in db.execute(sql, values)}


def backlog(db: Database, filters: Filters) -> Page[Task]:
    order = filters.get("order") or "priority"
    return elements(db, Task, filters | {"status": "backlog", "order": order})


def select(
    db: Database, kind: type[E], where: str, values: Sequence[Any], order: str, paging: Filters
) -> Page[E]:
    of_kind = "" if kind is Element else f"type = '{type_name(kind)}' AND "
    query = _Query("elements", f"{of_kind}+deleted = 0 AND ({where})", values)
    return _page(db, kind, BODY, query, order, paging)


def counts(db: Database) -> Counts:
    def count(index: str, condition: str) -> int:
        sql = f"SELECT count(*) FROM elements INDEXED BY {index} WHERE {condition}"
        return int(db.execute(sql, {"now": now()}).fetchone()[0])

    by_status = db.execute(
        "SELECT status, count(*) FROM elements INDEXED BY by_status "
        "WHERE type = 'task' AND deleted = 0 GROUP BY status"
    )
    ready = count("ready", f"{_READY} AND NOT in_ephemeral")
    return Counts(ready, count("blocked", _BLOCKED), dict(by_status))


def next_wake(db: Database) -> str | None:
    moments = db.execute(
        "SELECT min(until) FROM edges WHERE until > ?1 AND until < '~' UNION ALL "
        "SELECT min(scheduled) FROM elements WHERE scheduled > '' AND NOT done AND scheduled > ?1",
        (now(),),
    )
    return min((moment for (moment,) in moments if moment), default=None)


class _Query(Struct):
    source: str
    where: str
    values: Mapping[str, Any] | Sequence[Any]


def _page(
    db: Database, kind: type[E], body: str, query: _Query, order: str, paging: Filters
) -> Page[E]:
    limit, offset = paging.get("limit"), paging.get("offset") or 0
    if offset < 0 or (limit or 0) < 0:
        raise StoneforgeError(ErrorCode.INVALID_INPUT, "limit and offset cannot be negative.")
    window = f"LIMIT {-1 if limit is None else min(limit, 2**62):d} OFFSET {min(offset, 2**62):d}"
    matching = f"FROM {query.source} WHERE {query.where}"
    chosen = f"{matching} ORDER BY {order} {window}"
    if kind is Element:
        # No index has all types in order. Row numbers are sorted, rather than whole bodies.
        chosen = f"FROM (SELECT rowid AS n {chosen}) CROSS JOIN elements ON elements.rowid = n"
    bodies = [row[0] for row in db.execute(f"SELECT {body} {chosen}", query.values)]
    if (limit is None or len(bodies) < limit) and (bodies or not offset):
        return Page(kind, bodies, offset + len(bodies))
    return Page(kind, bodies, db.execute(f"SELECT count(*) {matching}", query.values).fetchone()[0])


def _source(filters: Filters, index: str | None = None) -> str:
    """Name the index: with no statistics, SQLite prefers any that spares it a sort."""
    if filters.get("ids") is not None or filters.get("parent") is not None:
        index = "by_id"
    elif filters.get("source_path") is not None:
        index = "by_source"
    elif filters.get("assignee") is not None:
        index = "by_assignee"
    return f"elements INDEXED BY {index}" if index else "elements"


def _conditions(filters: Filters) -> tuple[list[str], dict[str, Any]]:
    where: list[str] = []
    values: dict[str, Any] = {"now": now()}

    def add(condition: str, name: str, value: object) -> None:
        if value is not None:
            where.append(condition)
            values[name] = value

    for name, column in _EQUAL.items():
        add(f"{column} = :{name}", name, filters.get(name))
    if status := filters.get("status"):
        statuses = [status] if isinstance(status, str) else list(status)
        values["statuses"] = json_list(statuses)
        if statuses == ["blocked"]:
            where.append(_BLOCKED)
        elif len(statuses) == 1:
            add("status = :status", "status", statuses[0])
        else:
            derived = " OR blocked_until > :now" if "blocked" in statuses else ""
            where.append(f"(status IN (SELECT value FROM json_each(:statuses)){derived})")
    add(f"assignee IS NOT NULL AND assignee IN ({_TEAMS})", "assignee", filters.get("assignee"))
    if filters.get("unassigned"):
        where.append("assignee IS NULL")
    for number, tag in enumerate(filters.get("tags") or ()):
        add(f"instr(tags, :tag{number})", f"tag{number}", f"\n{tag}\n")
    children = "SELECT blocked FROM edges WHERE blocker = :parent AND type = 'parent-child'"
    add(f"id IN ({children})", "parent", filters.get("parent"))
    if (ids := filters.get("ids")) is not None:
        add("id IN (SELECT value FROM json_each(:ids))", "ids", json_list(ids))
    if text := filters.get("text"):
        add("instr(name, :text)", "text", text.casefold())
    for number, (path, value) in enumerate((filters.get("fields") or {}).items()):
        if not re.fullmatch(r"\w+(\.\w+)*", path):
            raise StoneforgeError(ErrorCode.INVALID_INPUT, f"{path!r} is not a field name.")
        where.append(f"json_extract(body, '$.{path}') IS :field{number}")
        values[f"field{number}"] = value
    return where, values
