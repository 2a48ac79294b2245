"""Finding elements by id, id prefix or name."""

from collections.abc import Iterable
from typing import cast

from stoneforge.core.codec import E, decode_element
from stoneforge.core.elements import Document, Element, Entity
from stoneforge.core.errors import ErrorCode, StoneforgeError
from stoneforge.core.ids import typed_id
from stoneforge.storage.cache import Database, json_list

SHORTEST_PREFIX = 3
"""Of an id. A stray `1`, such as the number of a row, must not name something."""
BODY = "CAST(body AS BLOB)"


def type_name(kind: type[Element]) -> str:
    return str(kind.__struct_config__.tag)


def find(db: Database, id: str, kind: type[E], deleted: bool = False) -> E | None:
    row = db.execute(f"SELECT {BODY} FROM elements WHERE id = ? AND deleted <= ?", (id, deleted))
    element = next((decode_element(body) for (body,) in row.fetchall()), None)
    return element if isinstance(element, kind) else None


def find_many(
    db: Database, ids: Iterable[str], kind: type[E], deleted: bool = False
) -> dict[str, E]:
    rows = db.execute(
        f"SELECT {BODY} FROM json_each(?) j CROSS JOIN elements x ON x.id = j.value "
        "WHERE deleted <= ?",
        (json_list(ids), deleted),
    )
    elements = (decode_element(body) for (body,) in rows)
    return {element.id: element for element in elements if isinstance(element, kind)}


def get(db: Database, typed: str, kind: type[E], deleted: bool = False) -> E:
    """The element with this id, or the only one of its kind whose id starts so."""
    prefix, wanted = typed_id(typed), type_name(kind)
    element = find(db, typed, Element, True) or find(db, prefix, Element, True)
    if element is None and len(prefix) >= len("el-") + SHORTEST_PREFIX:
        rows = db.execute(
            "SELECT id FROM elements WHERE id > ?1 AND id < ?1 || '~' AND +deleted <= ?2 "
            "AND ?3 IN (+type, 'element') ORDER BY id LIMIT 6",
            (prefix, deleted, wanted),
        )
        ids = [id for (id,) in rows]
        # A workflow's id is a prefix of those of its tasks, which does not make it ambiguous.
        if any(not id.startswith(f"{ids[0]}.") for id in ids[1:]):
            shown = ", ".join(ids[:5]) + (" and more" if len(ids) > 5 else "")
            raise StoneforgeError(
                ErrorCode.AMBIGUOUS_ID, f"{typed} could be {shown}. Type more of it."
            )
        element = find(db, ids[0], Element, True) if ids else None
    if element is None:
        raise StoneforgeError(ErrorCode.NOT_FOUND, f"No {wanted} has the id {typed[:100]!r}.")
    if element.deleted and not deleted:
        raise StoneforgeError(ErrorCode.NOT_FOUND, f"{element.id} was deleted.")
    if not isinstance(element, kind):
        raise StoneforgeError(
            ErrorCode.TYPE_MISMATCH, f"{element.id} is {_a(element.type)}, not {_a(wanted)}."
        )
    return element


def named(db: Database, kind: type[E], name: str) -> list[E]:
    wanted = type_name(kind)
    indexed = "" if wanted == "task" else "AND type != 'task' AND name != ''"
    rows = db.execute(
        f"SELECT {BODY} FROM elements WHERE type = ? AND name = ? {indexed} AND +deleted = 0 "
        "ORDER BY +created_at, id",
        (wanted, name.strip().casefold()),
    )
    return [cast(E, decode_element(body)) for (body,) in rows]


def actor_id(db: Database, name: str) -> str:
    """The id of the entity with this name. Any other actor stands as it is written."""
    return next((entity.id for entity in named(db, Entity, name)), name)


def text_id(element: object) -> str | None:
    """The document that holds an element's description, or a message's text."""
    return getattr(element, "description_ref", None) or getattr(element, "content_ref", None)


def description(db: Database, element: Element) -> str:
    if (reference := text_id(element)) and (document := find(db, reference, Document)):
        return document.content
    # Upstream's fix tasks keep theirs in metadata.
    inline = element.metadata.get("description")
    return inline if isinstance(inline, str) else ""


def complete(db: Database, fragment: str, limit: int) -> list[Element]:
    """Elements whose id starts with the fragment, then tasks and others whose title holds it."""
    words = fragment.casefold().split()[:20]
    ids: list[str] = []
    if len(words) == 1 and len(prefix := typed_id(words[0])) > len("el-"):
        by_id = (
            "SELECT id FROM elements WHERE id >= ?1 AND id < ?1 || '~' "
            "AND +deleted = 0 AND +name != '' LIMIT ?2"
        )
        ids += [id for (id,) in db.execute(by_id, (prefix, limit))]
    if words in (["el"], ["el-"]):
        words = []
    holds = "".join(" AND instr(name, ?)" for _ in words)
    for kind in ("task", "plan", "workflow", "entity", "team", "channel", "playbook", "library"):
        rows = db.execute(
            f"SELECT id FROM elements INDEXED BY by_age WHERE type = ? AND deleted = 0{holds} "
            "ORDER BY created_at DESC LIMIT ?",
            (kind, *words, max(0, limit - len(ids))),
        )
        ids += [id for (id,) in rows]
    titled = db.execute(
        "SELECT id FROM elements INDEXED BY by_name WHERE type = 'document' AND type != 'task' "
        f"AND name != '' AND name > ''{holds} LIMIT ?",
        (*words, max(0, limit - len(ids))),
    )
    found = find_many(db, [*ids, *(id for (id,) in titled)], Element)
    return sorted(found.values(), key=lambda element: getattr(element, "status", "") == "closed")


def _a(noun: str) -> str:
    return f"an {noun}" if noun[0] in "aeiou" else f"a {noun}"
