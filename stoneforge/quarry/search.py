"""Full-text search. The index is brought up to date by the search that needs it."""

import re

from msgspec import Struct

from stoneforge.core.elements import Element
from stoneforge.core.errors import ErrorCode, StoneforgeError
from stoneforge.core.lines import PURGED
from stoneforge.quarry import lookup
from stoneforge.storage.cache import Database, bulk, json_list
from stoneforge.storage.engine import Engine
from stoneforge.storage.store import Store

MAX_QUERY = 1000
_SNIPPET = 160
_AT_ONCE = 4000
_TYPES = ("task", "document", "message", "plan", "workflow")
# Scripts written without spaces. Each character is a word, and a run of them is a phrase.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff]"
)
_PLUSES = re.compile(r"\+\+(?<=\b[a-zA-Z]\+\+)")
_SHARP = re.compile(r"#(?<=\b[a-zA-Z]#)(?!\w)")

# A description or a message's body is indexed once, with what it belongs to.
_STALE = f"""
SELECT subject FROM lines WHERE offset >= ?1 AND type IN {(*_TYPES, PURGED)}
UNION ALL SELECT x.id FROM lines CROSS JOIN elements x ON x.ref = subject
    WHERE ?1 > 0 AND offset >= ?1 AND lines.type = 'document'
"""
_TEXTS = f"""
SELECT x.id, iif(x.type = 'document', x.id, d.id), x.name || ' ' || coalesce(d.name, ''),
    coalesce(json_extract(coalesce(d.body, x.body), '$.content'), '') || ' ' || x.tags || ' '
    || iif(x.type = 'task', coalesce(json_extract(x.body, '$.acceptanceCriteria'), ''), '')
FROM json_each(?) j CROSS JOIN elements x ON x.id = j.value
    LEFT JOIN elements d ON d.id = x.ref AND d.type = 'document' AND NOT d.deleted
WHERE NOT x.deleted AND x.type IN {_TYPES}
    AND NOT EXISTS (SELECT 1 FROM elements o WHERE o.ref = x.id AND +o.type IN {_TYPES})
"""


class Search(Struct, frozen=True):
    query: str
    types: tuple[str, ...]
    category: str | None
    status: str | None
    limit: int | None
    offset: int


class Hit(Struct, frozen=True):
    element: Element
    score: float
    snippet: str
    """Plain text on one line."""
    marks: list[tuple[int, int]]
    """Where in the snippet the query's words start and end."""


class Hits(Struct, frozen=True):
    items: list[Hit]
    total: int


async def search(engine: Engine, asked: Search) -> Hits:
    if len(asked.query) > MAX_QUERY:
        raise StoneforgeError(
            ErrorCode.INVALID_INPUT, f"A query is at most {MAX_QUERY} characters."
        )
    terms = [
        a or b for a, b in re.findall(r'["“]([^"”]+)["”]|(\S+)', asked.query.replace("\0", " "))
    ]
    if not terms:
        raise StoneforgeError(ErrorCode.INVALID_INPUT, "Say what to search for.")

    def if_indexed(db: Database) -> Hits | None:
        indexed = db.execute("SELECT searched = cursor FROM state").fetchone()[0]
        return _hits(db, asked, terms) if indexed or engine_is_writing else None

    def after_indexing(store: Store) -> Hits:
        _index(store)
        return _hits(store.db, asked, terms)

    engine_is_writing = engine.draft is not None
    return await engine.read(if_indexed) or await engine.exclusively(after_indexing)


def forget_index(db: Database) -> None:
    db.execute("INSERT INTO search (search) VALUES ('delete-all')")
    db.execute("DELETE FROM searchable")
    db.execute("UPDATE state SET searched = 0")


def _index(store: Store) -> None:
    db = store.db
    with bulk(db), store.transaction():
        (since,) = db.execute("SELECT searched FROM state").fetchone()
        # Left in the journal's order, in which their rows are near each other.
        stale = list({id: None for (id,) in db.execute(_STALE, (since,))})
        for start in range(0, len(stale), _AT_ONCE):
            _enter(db, json_list(stale[start : start + _AT_ONCE]))
            if store.progress and len(stale) > _AT_ONCE:
                store.progress("Indexing for search", min(start + _AT_ONCE, len(stale)), len(stale))
        db.execute("UPDATE state SET searched = cursor")


def _enter(db: Database, ids: str) -> None:
    # The index keeps no text to delete by. An old entry is just no longer named here.
    db.execute("DELETE FROM searchable WHERE id IN (SELECT value FROM json_each(?))", (ids,))
    (used,) = db.execute("SELECT coalesce(max(seq), 0) FROM sqlite_sequence").fetchone()
    rows = list(enumerate(db.execute(_TEXTS, (ids,)), used + 1))
    db.executemany("INSERT INTO searchable VALUES (?, ?, ?)", [(n, *row[:2]) for n, row in rows])
    words = [(n, _as_words(title), _as_words(text)) for n, (_, _, title, text) in rows]
    db.executemany("INSERT INTO search (rowid, title, text) VALUES (?, ?, ?)", words)


def _as_words(text: str) -> str:
    text = _SHARP.sub("sharp", _PLUSES.sub("plusplus ", text))
    return text if text.isascii() else _UNSPACED.sub(r" \g<0> ", text.casefold())


def _hits(db: Database, asked: Search, terms: list[str]) -> Hits:
    shown = "document" if asked.types == ("document",) else "id"
    conditions = """NOT x.deleted
        AND (:types = '[]' OR x.type IN (SELECT value FROM json_each(:types)))
        AND coalesce(:status = x.status, :status IS NULL)
        AND (:category IS NULL OR json_extract(x.body, '$.category') = :category)"""
    values = {"types": json_list(asked.types), "status": asked.status, "category": asked.category}
    wanted = f"EXISTS (SELECT 1 FROM elements x WHERE x.id = s.{shown} AND {conditions})"
    narrowed = asked.types or asked.status or asked.category
    matched = f"""
        SELECT s.{shown}, -bm25(search, 4, 1) AS score FROM search
        CROSS JOIN searchable s ON s.n = search.rowid
        WHERE search MATCH :query AND {wanted if narrowed else 1} ORDER BY score DESC, 1"""
    rows: list[tuple[str, float]] = []
    # Whole words first; failing that, their beginnings.
    for ending in ("", "*"):
        phrases = (
            '"{}"{}'.format(_as_words(term).replace('"', '""'), "*" if term[-1] == "*" else ending)
            for term in terms
            if any(character.isalnum() for character in term)
        )
        if not rows and (query := " ".join(phrases)):
            rows = db.execute(matched, values | {"query": query}).fetchall()
    if not query:
        # Punctuation and emoji are not words, but can still be looked for in titles.
        titled = f"SELECT x.id, 1.0 FROM elements x WHERE instr(x.name, :text) AND {conditions}"
        rows = db.execute(titled, values | {"text": asked.query.strip().casefold()}).fetchall()
    scores = dict(rows)
    page = list(scores)[max(0, asked.offset) :][: asked.limit]
    found = lookup.find_many(db, page, Element).values()
    return Hits([_hit(db, element, scores[element.id], terms) for element in found], len(scores))


def _hit(db: Database, element: Element, score: float, terms: list[str]) -> Hit:
    stems = (
        re.sub(r"(?i)(?<=\w{3})(ing|ed|es|s|y)$", "", term.strip('*"') or term) for term in terms
    )
    words = re.compile("|".join(f"{re.escape(stem)}[a-z]*" for stem in stems), re.IGNORECASE)
    body = getattr(element, "content", None) or lookup.description(db, element)
    texts = (body, getattr(element, "acceptance_criteria", None) or "", element.label)
    text, match = next(
        ((t, m) for t in texts if (m := words.search(t))), (body or element.label, None)
    )
    start = max(0, match.start() - _SNIPPET // 3) if match else 0
    snippet = "…" * bool(start) + " ".join(text[start : start + _SNIPPET].split())
    snippet += "…" * (start + _SNIPPET < len(text))
    return Hit(element, score, snippet, [found.span() for found in words.finditer(snippet)])
