"""Turning a line that was edited outside Stoneforge into a real revision."""

from stoneforge.core.fields import ABSENT, FieldPath, differing, join, pointer, split
from stoneforge.core.fold import fold, next_clock
from stoneforge.core.lines import FORMAT, Line, Revision, seal, unsealed
from stoneforge.core.timestamps import after

ACTOR = "file edit"


def adopt(edited: Line, original: Line | None, known: list[Line]) -> Line | None:
    """The edit, applied on top of the current state; None if nothing was edited after all.

    The result depends on its arguments alone, so clones in the same state make the same line.
    """
    typed = split(edited.record)
    paths = differing(split(original.record), typed) if original else _guess(edited, known)
    if original and not paths:
        return None
    state = fold(known) if known else None
    current = state.record if state else edited.record
    heads = state.heads if state else []
    fields = split(current) | {path: typed.get(path, ABSENT) for path in paths}
    record, _ = join({path: value for path, value in fields.items() if value is not ABSENT})
    at = max([edited.at, *(after(head.at) for head in heads)])
    if "updatedAt" in current:
        record["updatedAt"] = at
    record = {key: record[key] for key in current | record if key in record}
    # Should the unedited line turn up later, it must count as an ancestor.
    parents = heads if original else [*heads, edited]
    writer = edited.digest[:8]
    revision = Revision(
        FORMAT,
        ACTOR,
        at,
        writer,
        next_clock(parents, writer),
        tuple(sorted({parent.hash for parent in parents})),
        tuple(map(pointer, paths)),
        batch=edited.rev.batch if edited.rev and not original else None,
        adopts=edited.digest,
    )
    return seal(unsealed(record, revision))


def _guess(edited: Line, known: list[Line]) -> list[FieldPath]:
    """What was edited, judged from the line's neighbours when the line as written is gone."""
    typed = split(edited.record)
    children = [line for line in known if line.rev and edited.hash in line.rev.parents]
    if children:
        child = min(children, key=lambda line: line.hash)
        changed_since = child.rev.changed if child.rev else ()
        return [p for p in differing(split(child.record), typed) if pointer(p) not in changed_since]
    parents = [line for line in known if edited.rev and line.hash in edited.rev.parents] or known
    return differing(split(fold(parents).record) if parents else {}, typed)
