"""Blocked state, readiness, effective priority and standalone documents, recomputed only where a
change can reach."""

from collections import defaultdict

from stoneforge.storage.cache import Database, json_list

_EVERYTHING = 20_000
"""With more changes than this, recomputing all is cheaper than tracing them."""
_UNFINISHED = "NOT x.done AND x.type IN ('task', 'plan', 'workflow')"

UNMET = """CASE e.type
    WHEN 'awaits' THEN e.until > :now
    WHEN 'blocks' THEN NOT b.done
    WHEN 'parent-child' THEN iif(b.type IN ('plan', 'workflow'), b.blocked_until > :now, NOT b.done)
END"""
"""Whether the edge `e`, whose blocker is the element `b`, holds something up at present."""

# A region goes by row number, in which order neighbours are stored together. Ids are random.
_REGION = "CREATE TEMP TABLE IF NOT EXISTS region (n INTEGER PRIMARY KEY, id TEXT)"
_ALL = f"INSERT INTO region SELECT rowid, id FROM elements x WHERE deleted = 0 AND {_UNFINISHED}"
_BELOW_CHANGES = f"""
WITH RECURSIVE below(id) AS (
    SELECT value FROM json_each(:changed)
    UNION SELECT value FROM json_each(:blocked)
    UNION SELECT e.blocked FROM json_each(:changed) CROSS JOIN edges e
        ON e.blocker = value AND e.type = 'blocks'
    UNION SELECT e.blocked FROM below CROSS JOIN edges e
        ON e.blocker = below.id AND e.type = 'parent-child'
)
INSERT INTO region SELECT x.rowid, id FROM below CROSS JOIN elements x USING (id)
WHERE {_UNFINISHED}
"""
# An element waits for whatever it or an unfinished ancestor waits for.
_READINESS = """
WITH RECURSIVE lineage(n, member, draft, ephemeral) AS (
    SELECT n, id, 0, 0 FROM region
    UNION SELECT n, p.id, p.status IS 'draft', p.ephemeral FROM lineage
        CROSS JOIN edges e ON e.blocked = member AND e.type = 'parent-child'
        CROSS JOIN elements p ON p.id = e.blocker AND NOT p.done
), verdict AS MATERIALIZED (
    SELECT n, max(ephemeral) AS ephemeral,
        max(draft OR EXISTS (SELECT 1 FROM held WHERE held.id = member)) AS withheld,
        coalesce(max((
            SELECT max(CASE
                WHEN e.type = 'awaits' THEN e.until
                WHEN e.type = 'parent-child' AND b.type IN ('plan', 'workflow') THEN ''
                WHEN NOT b.done THEN '~' END)
            FROM edges e LEFT JOIN elements b ON b.id = e.blocker
            WHERE e.blocked = member AND +e.type IN ('blocks', 'parent-child', 'awaits')
        )), '') AS until
    FROM lineage GROUP BY n
)
UPDATE elements SET blocked_until = until, in_ephemeral = verdict.ephemeral,
    ready_at = iif(
        type = 'task' AND status IN ('open', 'in_progress') AND NOT withheld,
        max(until, scheduled), '~')
FROM verdict WHERE elements.rowid = n
"""

# Whatever may have borrowed its priority from a changed task.
_ABOVE_CHANGES = """
WITH RECURSIVE above(id) AS (
    SELECT value FROM json_each(:changed)
    UNION SELECT value FROM json_each(:blockers)
    UNION SELECT e.blocker FROM json_each(:changed) CROSS JOIN edges e
        ON e.blocked = value AND e.type = 'blocks'
    UNION SELECT e.blocker FROM above
        CROSS JOIN elements x ON x.id = above.id AND x.effective < x.priority
        CROSS JOIN edges e ON e.blocked = above.id AND e.type = 'blocks'
)
INSERT INTO region SELECT x.rowid, id FROM above CROSS JOIN elements x USING (id)
WHERE NOT x.done AND x.type = 'task'
"""
_RESET_PRIORITY = """
UPDATE elements SET effective = priority
WHERE rowid IN (SELECT n FROM region) AND effective != priority
"""
_LEND_PRIORITY = """
WITH RECURSIVE lent(n, id, priority) AS (
    SELECT n, x.id, x.priority FROM region CROSS JOIN elements x ON x.rowid = n
        WHERE x.type = 'task' AND x.priority < 5
    UNION SELECT n, region.id, w.effective FROM region
        CROSS JOIN edges e ON :partial AND e.blocker = region.id AND e.type = 'blocks'
        CROSS JOIN elements w ON w.id = e.blocked AND NOT w.done AND w.type = 'task'
    UNION SELECT b.rowid, b.id, lent.priority FROM lent
        CROSS JOIN edges e ON e.blocked = lent.id AND e.type = 'blocks'
        CROSS JOIN elements b ON b.id = e.blocker AND NOT b.done AND b.type = 'task'
            AND b.effective > lent.priority
), best AS MATERIALIZED (SELECT n, min(priority) AS priority FROM lent GROUP BY n)
UPDATE elements SET effective = best.priority
FROM best WHERE elements.rowid = n AND effective > best.priority
"""

_UNCLAIMED = "NOT EXISTS (SELECT 1 FROM elements owner WHERE owner.ref = x.id)"
_STANDALONE = f"""
UPDATE elements AS x SET standalone = NOT standalone
WHERE id IN (SELECT value FROM json_each(?)) AND standalone != (type = 'document' AND {_UNCLAIMED})
"""
_ANY_STANDALONE = f"""
SELECT id FROM elements x WHERE type = 'document' AND {_UNCLAIMED}
UNION ALL SELECT id FROM elements WHERE standalone
"""


class Reach:
    """What has changed since derived state was last right."""

    def __init__(self) -> None:
        self.changed: set[str] = set()
        self.blocked: set[str] = set()
        self.blockers: set[str] = set()
        self.documents: set[str] = set()
        self.waived: set[str] = set()
        self.partial: dict[str, set[int]] = defaultdict(set)
        """The batches that have not come whole among these changes, with the places that have."""

    def arrived(self, batch: str, place: int, size: int) -> None:
        places = self.partial[batch]
        places.add(place)
        if len(places) == size:
            del self.partial[batch]

    @property
    def everything(self) -> bool:
        return len(self.changed) + len(self.blocked) > _EVERYTHING


def derive(db: Database, reach: Reach) -> None:
    for batch in {*reach.waived, *reach.partial}:
        _hold_if_incomplete(db, batch, reach)
    if reach.everything:
        reach.documents = {id for (id,) in db.execute(_ANY_STANDALONE)}
    if reach.documents:
        db.execute(_STANDALONE, (json_list(reach.documents),))
    if not (reach.changed or reach.blocked):
        return
    db.execute(_REGION)
    db.execute("DELETE FROM region")
    if reach.everything:
        db.execute(_ALL)
        _prioritise(db, partial=False)
    else:
        seeds = {
            name: json_list(getattr(reach, name)) for name in ("changed", "blocked", "blockers")
        }
        db.execute(_ABOVE_CHANGES, seeds)
        _prioritise(db, partial=True)
        db.execute("DELETE FROM region")
        db.execute(_BELOW_CHANGES, seeds)
    db.execute(_READINESS)


def _prioritise(db: Database, partial: bool) -> None:
    db.execute(_RESET_PRIORITY)
    db.execute(_LEND_PRIORITY, {"partial": partial})


def _hold_if_incomplete(db: Database, batch: str, reach: Reach) -> None:
    """Keep out of the ready list whatever came in a write that has only partly arrived."""
    rows = db.execute("SELECT subject, place, size FROM lines WHERE batch = ?", (batch,)).fetchall()
    ids = {subject.partition(" ")[0] for subject, _, _ in rows}
    waived = db.execute("SELECT 1 FROM waived WHERE batch = ?", (batch,)).fetchone()
    if rows and not waived and len({place for _, place, _ in rows}) < rows[0][2]:
        db.executemany("INSERT OR IGNORE INTO held VALUES (?, ?)", [(id, batch) for id in ids])
    else:
        db.executemany("DELETE FROM held WHERE id = ? AND batch = ?", [(id, batch) for id in ids])
    reach.blocked |= ids
