"""The rules of each kind of edit. They run on the store's thread, against the write so far."""

from functools import cached_property
from typing import Any, cast

import msgspec

from stoneforge.core import rules
from stoneforge.core.codec import (
    E,
    Record,
    json_names,
    tidy,
    tidy_gate,
    to_edge,
    to_element,
    to_record,
)
from stoneforge.core.edges import BLOCKING, Edge, edge_type, validate_edge
from stoneforge.core.elements import (
    ContentType,
    Document,
    DocumentCategory,
    Element,
    Entity,
    EntityType,
)
from stoneforge.core.errors import ErrorCode, StoneforgeError
from stoneforge.core.fields import same
from stoneforge.core.ids import OPERATOR, is_id, new_id
from stoneforge.core.lines import subject_of
from stoneforge.core.timestamps import after, now, parse_time
from stoneforge.quarry import graph, lookup
from stoneforge.quarry.privacy import without_local_paths
from stoneforge.storage.cache import Database
from stoneforge.storage.draft import Draft, Edit

_FIXED = {"id", "createdAt", "createdBy", "updatedAt", "deletedAt", "deletedBy", "deleteReason"}


class Editor:
    def __init__(self, draft: Draft, actor: str) -> None:
        self._draft = draft
        self._actor = actor

    @property
    def _db(self) -> Database:
        return self._draft.view(derived=False)

    @cached_property
    def _by_agent(self) -> bool:
        actor = None if self._actor == OPERATOR else lookup.find(self._db, self._actor, Entity)
        return actor is not None and actor.entity_type is EntityType.AGENT

    def create(self, element: E) -> E:
        at = self._creation_time()
        stamped = msgspec.structs.replace(
            element,
            id=element.id or new_id(),
            created_at=element.created_at or at,
            updated_at=element.updated_at or element.created_at or at,
            created_by=element.created_by or self._actor,
        )
        record = to_record(stamped)
        if not is_id(record["id"]):
            raise StoneforgeError(
                ErrorCode.INVALID_ID, f"{element.id!r} is not an id like el-4f2a."
            )
        if element.id and lookup.find(self._db, element.id, Element, deleted=True):
            raise StoneforgeError(ErrorCode.ALREADY_EXISTS, f"{element.id} already exists.")
        record = _tidied(record)
        _check_settable(record)
        rules.stamp_status({}, record, at)
        return cast(E, self._stage_element(record, list(record)))

    def update(self, id: str, expect: str | None, force: bool, changes: dict[str, Any]) -> Element:
        element, old = self._stored(id, expect)
        if element.type == "message":
            raise StoneforgeError(ErrorCode.IMMUTABLE, "A message cannot be changed once sent.")
        new = _tidied(old | _as_json(element, changes, old))
        for key in [key for key in new if new[key] is None and old.get(key, 0) is not None]:
            del new[key]
        if not (changed := [key for key in old | new if not same(old.get(key), new.get(key))]):
            conflicted = self._db.execute(
                "SELECT 1 FROM conflicts WHERE subject = ?", (element.id,)
            )
            # Choosing the value that won is how a conflict is settled in its favour.
            return self.restate(element) if conflicted.fetchall() else element
        if "status" in changed:
            _check_settable(new)
            statuses = (getattr(each, "status", "") for each in (element, to_element(new)))
            if not force:
                rules.check_transition(element.type, element.id, *statuses)
        if isinstance(element, Document) and {"content", "contentType"} & set(changed):
            if element.immutable:
                raise StoneforgeError(
                    ErrorCode.IMMUTABLE, f"The document {element.id} is immutable."
                )
            new |= {"version": element.version + 1, "previousVersionId": element.id}
        new["updatedAt"] = at = max(now(), after(element.updated_at))
        rules.stamp_status(old, new, at)
        return self._stage_element({key: new[key] for key in old | new if key in new}, changed)

    def delete(self, id: str, reason: str | None, expect: str | None) -> Element:
        element, record = self._stored(id, expect)
        if element.type == "message":
            raise StoneforgeError(ErrorCode.IMMUTABLE, "A message cannot be deleted once sent.")
        at = max(now(), after(element.updated_at))
        record |= {
            "updatedAt": at,
            "status": "tombstone",
            "deletedAt": at,
            "deletedBy": self._actor,
        }
        self.remove_edges(element.id)
        return self._stage_element(
            record | ({"deleteReason": reason} if reason else {}), ["deleteReason"]
        )

    def restate(self, value: E, waives: tuple[str, ...] = ()) -> E:
        record = self._stored(value.id, None, deleted=True)[1]
        self._draft.edits.append(Edit(value, record, self._actor, restate=True, waives=waives))
        return value

    def describe(self, id: str, text: str) -> Element:
        element = lookup.get(self._db, id, Element)
        reference = getattr(element, "description_ref", None)
        document = lookup.find(self._db, reference, Document) if reference else None
        if document and not document.immutable:
            self.update(document.id, None, False, {"content": text})
            return element
        if text == lookup.description(self._db, element):
            return element
        return self.update(element.id, None, False, {"description_ref": self.description(text)})

    def description(self, text: str) -> str:
        category = DocumentCategory.TASK_DESCRIPTION
        document = Document(content=text, content_type=ContentType.MARKDOWN, category=category)
        return self.create(document).id

    def add_edge(self, blocked: str, blocker: str, type: str, metadata: Record | None) -> Edge:
        db, type = self._db, edge_type(type)
        ends = [lookup.get(db, id, Element).id for id in (blocked, blocker)]
        blocked, blocker = sorted(ends) if type == "relates-to" else ends
        edge = Edge(
            blocked_id=blocked,
            blocker_id=blocker,
            type=type,
            created_at=self._creation_time(),
            created_by=self._actor,
            metadata=metadata or {},
        )
        edge = self._stage_edge(to_record(edge))
        if graph.find_edge(db, blocked, blocker, type):
            raise StoneforgeError(
                ErrorCode.DUPLICATE_DEPENDENCY,
                f"There is already a {type} dependency of {blocked} on {blocker}.",
            )
        if type in BLOCKING and (cycle := graph.cycle_through(db, blocked, blocker)):
            shown = cycle if len(cycle) <= 24 else [*cycle[:12], "…", *cycle[-12:]]
            raise StoneforgeError(
                ErrorCode.CYCLE_DETECTED, f"That would make a cycle: {' -> '.join(shown)}."
            )
        return edge

    def edge(self, blocked: str, blocker: str, type: str) -> Edge:
        db, type = self._db, edge_type(type)
        # Exact ids first, because either end may be missing from an imported workspace.
        edge = graph.find_edge(db, blocked, blocker, type)
        if edge is None:
            blocked, blocker = (lookup.get(db, id, Element, True).id for id in (blocked, blocker))
            edge = graph.find_edge(db, blocked, blocker, type)
        if edge is None:
            raise StoneforgeError(
                ErrorCode.DEPENDENCY_NOT_FOUND, f"{blocked} has no {type} dependency on {blocker}."
            )
        return edge

    def update_edge(self, edge: Edge, metadata: Record) -> Edge:
        return self._stage_edge(to_record(msgspec.structs.replace(edge, metadata=metadata)))

    def remove_edge(self, edge: Edge) -> Edge:
        removed = msgspec.structs.replace(edge, deleted_at=now())
        self._draft.edits.append(Edit(removed, to_record(removed), self._actor))
        return edge

    def remove_edges(self, id: str) -> None:
        for edge in graph.edges(self._db, "blocked = ?1 OR blocker = ?1", id):
            self.remove_edge(edge)

    def _stored(self, id: str, expect: str | None, deleted: bool = False) -> tuple[Element, Record]:
        db = self._db
        element = lookup.get(db, id, Element, deleted)
        if expect not in (None, element.updated_at, *self._earlier_versions(element, expect)):
            raise StoneforgeError(
                ErrorCode.CONCURRENT_MODIFICATION,
                f"{element.id} has changed since it was read. Read it again, then retry.",
            )
        (body,) = db.execute("SELECT body FROM elements WHERE id = ?", (element.id,)).fetchone()
        return element, msgspec.json.decode(body)

    def _earlier_versions(self, element: Element, expect: str | None) -> list[str]:
        """The versions that this write has itself replaced: they are no one else's change."""
        if expect in (None, element.updated_at):
            return []
        edits = [edit for edit in self._draft.edits if subject_of(edit.value) == element.id]
        return [edit.replaces for edit in edits]

    def _stage_element(self, record: Record, changed: list[str]) -> Element:
        if self._by_agent:
            written = {key: record[key] for key in changed if key in record}
            record = record | without_local_paths(self._draft.store.workspace, written)
        element = to_element(record)
        rules.validate(record, changed)
        previous = self._db.execute("SELECT updated_at FROM elements WHERE id = ?", (element.id,))
        replaces = next((at for (at,) in previous.fetchall()), "")
        self._draft.edits.append(Edit(element, record, self._actor, replaces))
        return element

    def _stage_edge(self, record: Record) -> Edge:
        record = tidy_gate(record, parse_time) if record["type"] == "awaits" else record
        edge = to_edge(record)
        validate_edge(edge)
        rules.validate(record, ["metadata"])
        self._draft.edits.append(Edit(edge, record, self._actor))
        return edge

    def _creation_time(self) -> str:
        """Never the same twice, so that things made in a row keep their order."""
        store = self._draft.store
        store.last_created = max(now(), after(store.last_created))
        return store.last_created


def merged(base: Any, patch: Any) -> Any:
    """`patch` laid over `base` key by key, at any depth. None removes a key."""
    if not isinstance(patch, dict):
        return patch
    result = dict(base) if isinstance(base, dict) else {}
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = merged(result.get(key), value)
    return result


def _as_json(element: Element, changes: dict[str, Any], old: Record) -> Record:
    names = json_names(type(element))
    values = to_record(changes)
    patch = values.pop("merge_metadata", None)
    for name in values:
        if name not in names or names[name] in _FIXED:
            raise StoneforgeError(
                ErrorCode.INVALID_INPUT, f"{name} cannot be set on the {element.type} {element.id}."
            )
    record = {names[name]: value for name, value in values.items()}
    if patch is not None:
        record["metadata"] = merged(record.get("metadata", old.get("metadata")), patch)
    return record


def _check_settable(record: Record) -> None:
    if (status := record.get("status")) in ("blocked", "tombstone"):
        how = "add a dependency" if status == "blocked" else "delete it"
        raise StoneforgeError(
            ErrorCode.INVALID_STATUS, f"The status {status} cannot be set directly: {how} instead."
        )


def _tidied(record: Record) -> Record:
    record = tidy(record, parse_time)
    for key in ("title", "name"):
        if isinstance(record.get(key), str):
            record[key] = record[key].strip()
    for key in ("tags", "members"):
        if isinstance(values := record.get(key), list) and all(isinstance(v, str) for v in values):
            record[key] = list(dict.fromkeys(values))
    return record
