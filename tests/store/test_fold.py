import json

from hypothesis import given, settings
from hypothesis import strategies as st

from stoneforge.core.errors import StoneforgeError
from stoneforge.core.fields import differing, join, pointer, split
from stoneforge.core.fold import fold, next_clock
from stoneforge.core.lines import FORMAT, Revision, parse_line, seal, unsealed
from tests.store.workspaces import AT, plain

ROOT = parse_line(plain("el-aaa", tags=["x", "y"], metadata={"a": {"b": 1}}).encode())


def revise(seen, writer, second, **changes):
    """The line that a clone which has seen these lines would write."""
    state = fold(seen)
    at = AT.replace("00.000", f"{second:02}.000")
    record = state.record | changes | {"updatedAt": at}
    changed = tuple(map(pointer, differing(split(state.record), split(record))))
    parents = tuple(head.hash for head in state.heads)
    revision = Revision(
        FORMAT, writer, at, writer, next_clock(state.heads, writer), parents, changed
    )
    return seal(unsealed(record, revision))


def test_concurrent_edits_merge_by_field_member_and_nested_key():
    ours = revise([ROOT], "a", 1, title="New", tags=["y", "z"], metadata={"a": {"b": 1, "c": 2}})
    theirs = revise([ROOT], "b", 2, priority=1, tags=["x", "w"], metadata={"a": {"b": 5}})
    state = fold([ROOT, ours, theirs])
    assert (state.value.title, state.value.priority, set(state.value.tags)) == (
        "New",
        1,
        {"w", "z"},
    )
    assert (state.value.metadata, state.conflicts) == ({"a": {"b": 5, "c": 2}}, [])


def test_on_one_field_tombstone_beats_closed_beats_newer_and_the_loser_is_kept():
    deleted = revise([ROOT], "a", 1, status="tombstone", deletedAt=AT)
    closed = revise([ROOT], "b", 2, status="closed", closedAt=AT, closeReason="Done")
    older = revise([ROOT], "c", 3, status="deferred")
    newer = revise([ROOT], "d", 4, status="in_progress")
    assert fold([ROOT, older, newer]).value.status == "in_progress"
    state = fold([ROOT, closed, newer])
    assert (state.value.status, state.value.close_reason) == ("closed", "Done")
    assert [(c.field, c.lost, c.lost_revision) for c in state.conflicts] == [
        ("status", "in_progress", newer.hash)
    ]
    gone = fold([ROOT, deleted, closed, newer]).value
    assert (gone.deleted, gone.closed_at) == (True, None)


def test_a_reopen_holds_despite_a_slow_clock_and_missing_middle_revisions():
    lines = [ROOT, revise([ROOT], "a", 50, status="closed")]
    for second in range(40, 0, -1):
        lines.append(revise(lines, "ab"[second % 2], second, status="open", title=f"T{second}"))
    state = fold([lines[1], lines[-1]])
    assert (state.value.status, state.value.title, state.conflicts) == ("open", "T1", [])


def test_the_edit_of_a_missing_revision_still_wins_a_merge():
    lost = revise([ROOT], "a", 1, title="From the missing one")
    after = revise([ROOT, lost], "a", 2, priority=1)
    state = fold([ROOT, after, revise([ROOT], "b", 3, complexity=5)]).value
    assert (state.title, state.priority, state.complexity) == ("From the missing one", 1, 5)


def test_a_copied_clone_that_keeps_its_name_loses_nothing():
    first = revise([ROOT], "a", 1, title="Here")
    further = revise([ROOT, first], "a", 2, complexity=1)
    state = fold([ROOT, first, further, revise([ROOT], "a", 3, priority=1)]).value
    assert (state.title, state.priority) == ("Here", 1)


def test_a_later_line_from_upstream_overrides_only_what_it_changed():
    ours = revise([ROOT], "a", 1, title="Ours")
    theirs = parse_line(
        json.dumps(ROOT.record | {"priority": 1, "updatedAt": "2026-01-01"}).encode()
    )
    state = fold([ROOT, ours, theirs])
    assert (state.value.title, state.value.priority, state.conflicts) == ("Ours", 1, [])


def test_a_value_and_an_object_in_one_place_conflict_visibly():
    flat = revise([ROOT], "a", 1, metadata={"a": 7})
    state = fold([ROOT, flat, revise([ROOT], "b", 2, metadata={"a": {"b": 1, "c": 2}})])
    assert state.value.metadata == {"a": 7}
    assert [(c.field, c.lost) for c in state.conflicts] == [("metadata/a/c", 2)]


keys = st.sampled_from(["a", "b", "a/b", "currentApprovers"])
values = st.recursive(
    st.sampled_from([None, True, 1, "x", [], ["p"], ["p", "q"]]),
    lambda inner: st.dictionaries(keys, inner, max_size=2),
    max_leaves=3,
)
edits = st.fixed_dictionaries(
    {},
    optional={
        "title": st.sampled_from("ABC"),
        "status": st.sampled_from(["open", "closed", "deferred", "tombstone"]),
        "tags": st.lists(st.sampled_from("xyz"), unique=True),
        "metadata": st.dictionaries(keys, values, max_size=2),
    },
)


@settings(max_examples=120)
@given(
    st.lists(st.tuples(st.sampled_from("abcu"), st.integers(0, 9), edits), max_size=8), st.randoms()
)
def test_any_order_or_repetition_of_lines_folds_to_one_state(steps, rng):
    seen = {writer: [ROOT] for writer in "abcu"}
    for writer, second, changes in steps:
        if rng.random() < 0.4:
            seen[writer] += seen[rng.choice("abcu")]
        line = revise(seen[writer], writer, second, **changes)
        seen[writer].append(parse_line(line.body) if writer == "u" else line)
    lines = [line for each in seen.values() for line in each if rng.random() < 0.9] or [ROOT]
    shuffled = lines + rng.choices(lines, k=3)
    rng.shuffle(shuffled)
    assert fold(shuffled) == fold(lines)
    settled = fold([*lines, last := revise(lines, "z", 0, title="Last")])
    assert (settled.heads, settled.conflicts) == ([last], [])


@given(st.dictionaries(keys, values))
def test_a_record_is_the_sum_of_its_fields(metadata):
    record = {"id": "el-aaa", "status": "open", "tags": ["b", "a"], "metadata": metadata}
    assert join(split(record)) == (record, [])


@settings(max_examples=300)
@given(
    st.integers(0, 400), st.integers(0, 6), st.binary(max_size=3) | st.sampled_from([b'"', b"null"])
)
def test_a_damaged_line_is_refused_or_seen_to_be_edited(start, length, inserted):
    line = revise([ROOT], "a", 1, title="Title")
    try:
        read = parse_line(line.raw[:start] + inserted + line.raw[start + length :])
    except StoneforgeError as error:
        assert error.message
    else:
        assert read.edited or read.rev is None or read.value == line.value
