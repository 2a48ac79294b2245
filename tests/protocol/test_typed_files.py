"""Task files, plan files and comments read the same however they are typed or saved."""

import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lsprotocol import types as lsp

from stoneforge.core.elements import Task
from stoneforge.core.errors import StoneforgeError
from stoneforge.operations.views import checklist, diffing, forms, front_matter
from stoneforge.operations.views.checklist import Entry
from stoneforge_lsp import comments
from stoneforge_lsp.buffers import Buffer

AWKWARD = ["---", "# a", "- [ ] a", "> a", "after: a", "done when: a", "```", "|", "'", '"', ": "]
AWKWARD += ["null", "(el-abc)", "  ", "\t", "\n", "\n\n", "\f", "\u2028", "\x85", "🌊", "\\", ","]
texts = st.lists(st.sampled_from(AWKWARD) | st.text("ab é#", max_size=4), max_size=6).map("".join)
bodies = texts.map(lambda text: diffing.trimmed(diffing.typed_lines(text)))
titles = texts.map(lambda text: " ".join(text.split())).filter(bool)
words = st.lists(st.from_regex(r"[A-Za-z0-9_:-]{1,6}", fullmatch=True), max_size=3, unique=True)
savings = st.sampled_from(
    [str, "\ufeff{}".format, lambda text: text.replace("\n", "\r\n"), str.rstrip]
)


@settings(max_examples=300)
@given(texts, texts, words, bodies, savings)
def test_a_task_file_reads_back_as_it_was_written(title, criteria, tags, body, saved):
    values = {"title": title, "tags": tuple(tags), "acceptance": criteria, "priority": "2"}
    form = front_matter.read(saved(front_matter.write(values, body, {})), forms.TASK)
    assert (form.values, form.body.rstrip(), form.faults) == (values, body.rstrip(), [])


@st.composite
def plans(draw):
    entries, line = [], []
    for n in range(draw(st.integers(1, 4))):
        line = line[: draw(st.integers(0, len(line)))]
        earlier = [each for each in range(n) if draw(st.booleans())]
        fields = {"title": draw(titles), "description": draw(bodies), "criteria": draw(bodies)}
        parent, done = line[-1] if line else None, draw(st.booleans())
        entries.append(Entry(id=f"el-00{n}", done=done, parent=parent, after=earlier, **fields))
        line.append(n)
    return Entry(id="el-plan", title=draw(titles), description=draw(bodies)), entries


def said(entry):
    texts = (entry.title, entry.description.rstrip(), entry.criteria.rstrip())
    return entry.id, *texts, entry.done, entry.parent, entry.after


@settings(max_examples=150)
@given(plans(), savings)
def test_a_plan_file_reads_back_as_it_was_written(plan, saved):
    head, entries = plan
    found = checklist.read(saved(checklist.write(head, entries)))
    assert found.faults == []
    assert list(map(said, [found.head, *found.entries])) == list(map(said, [head, *entries]))


@pytest.mark.parametrize(
    "typed",
    [
        "\ufeff# Plan\r\n* [ ] One\r\n\t* [X] Two\r\n\t\tWhy\r\n* [ ] Three AFTER: one\r\n",
        "\n#  Plan \n\n+ [] One\n\n    + [x]  Two\n      Why\n\n+ [ ] Three\n  After: One\n\n",
        "# Plan\n1. [ ] One\n   - [x] Two\n     Why\n2. [ ] Three (after: 1)",
        "# Plan\n- [ ] One\n  - [x] Two\n    Why\n- [ ] Three after: One".replace(" ", "\xa0"),
    ],
)
def test_a_plan_reads_the_same_however_it_is_typed(typed):
    clean = "# Plan\n- [ ] One\n  - [x] Two\n    Why\n- [ ] Three after: One\n"
    assert checklist.meaning(typed) == checklist.meaning(clean)
    assert checklist.meaning(clean)[1]["Three"][-1] == {"One"}


async def test_a_task_file_is_applied_the_same_however_it_is_typed(team):
    for typed in [
        "---\ntitle: A: b\npriority: 1\ntype: bug\ntags: [x, y]\ndeadline: 2030-03-14\n---\nText\n",
        "\ufeff---\r\nTitle:\t'A: b'\r\nPRIORITY: p1\r\nTask Type: Bug\r\n"
        "Tags:\r\n\t* x\r\n\t* y\r\nDue: 14 March 2030\r\n---\r\n\r\nText\r\n",
        '\n--- \n\ntitle : "A: b"\npriority: "1" # now\ntype: BUG\ntags: x y\n'
        "deadline: Mar 14, 2030\n---\nText",
    ]:
        id = (await team.call("task.create", title="Old")).id
        Path((await team.call("view.open", name=id)).path).write_bytes(typed.encode())
        await team.call("view.save", name=id)
        task = await team.quarry.get(id, Task)
        assert (task.title, task.priority, task.task_type) == ("A: b", 1, "bug")
        assert (task.tags, task.deadline[:7]) == (("x", "y"), "2030-03")
        assert await team.quarry.description(task) == "Text"
        assert "deadline: 2030-03-14\n" in await forms.render(team.quarry, task)


async def test_a_file_that_is_not_utf8_is_refused_and_kept(team):
    id = (await team.call("task.create", title="Old")).id
    path = Path((await team.call("view.open", name=id)).path)
    typed = path.read_text().replace("Old", "Café").encode("cp1252")
    path.write_bytes(typed)
    with pytest.raises(StoneforgeError, match=":2: the file is not UTF-8"):
        await team.call("view.save", name=id)
    await team.call("view.open", name=id)
    assert ((await team.task(id)).title, path.read_bytes()) == ("Old", typed)


async def test_the_examples_of_the_manual_apply(team):
    page = (Path(__file__).parents[2] / "docs/editors.md").read_text(encoding="utf-8")
    task, plan = re.findall(r"(?s)```markdown\n(.*?)```", page)
    assert front_matter.read(task, forms.TASK).faults == []
    _, retry, show = checklist.read(plan).entries
    assert (retry.after, retry.criteria, show.parent) == ([0], "the flaky-server test passes", 1)


lines = st.lists(st.sampled_from(["a", "b", "c", "d", ""]), max_size=6)


@given(lines, st.integers(0, 6), st.integers(0, 6))
def test_a_merge_loses_no_line_that_either_side_added(base, one, other):
    ours, theirs = [*base[:one], "ours", *base[one:]], [*base[:other], "theirs", *base[other:]]
    merged = diffing.merge(*map("\n".join, (base, ours, theirs))).split("\n")
    assert {"ours", "theirs"} <= set(merged)
    assert {line for line in base if line} <= set(merged)


@given(*[st.text("ab🌊\n", max_size=12)] * 2, st.sampled_from(["utf-8", "utf-16", "utf-32"]))
def test_the_edits_between_two_texts_turn_one_into_the_other(old, new, encoding):
    buffer = Buffer("", Path(), None, old, 1, encoding)
    for edit in reversed(buffer.edits_to(new.split("\n"))):
        buffer.apply(lsp.TextDocumentContentChangePartial(edit.range, edit.new_text))
    assert buffer.text == new


@given(*[st.lists(st.sampled_from(["x", "", "# TODO(el-abc): A", "# FIXME(el-xyz)"]))] * 2)
def test_links_follow_any_edit(old, new):
    buffer = Buffer("", Path(), None, "\n".join(old), 1, "utf-16")
    assert len(buffer.links) == sum("el-" in line for line in old)
    for edit in reversed(buffer.edits_to(new or [""])):
        buffer.apply(lsp.TextDocumentContentChangePartial(edit.range, edit.new_text))
    assert [each.line for each in buffer.links] == [
        n for n, line in enumerate(new) if "el-" in line
    ]


@pytest.mark.parametrize(
    "line",
    [
        *("# TODO: Go on", "x()  // TODO Go on", "/* FIXME: Go on */ x", " * @todo Go on"),
        *("<!-- TODO: Go on -->", "-- todo: Go on", ";; TODO(me) Go on", "% Fixme - Go on"),
        *("(* TODO Go on *)", "{- TODO: Go on -}", '" TODO: Go on', "REM TODO: Go on"),
        *("\t#TODO:Go on", "{/* TODO: Go on */}", "    TODO: Go on", "// Slow. TODO: Go on"),
        *('"""TODO: Go on"""', "\ufeff# TODO: Go on", "- TODO: Go on", "/// TODO(a, b): Go on"),
    ],
)
def test_a_todo_is_found_in_any_language(line):
    assert comments.todo_in(line).text == "Go on"


@pytest.mark.parametrize(
    "line",
    [
        *("todo = []", "TODO = 1", "    TODO,", "#todo {", "x = Status.TODO", 'print("TODO: x")'),
        *(
            "# my todo list",
            "if (!todo) {",
            "--todo",
            "* todo items are listed",
            "# TODOS",
            "todo: 3",
        ),
        *("see https://example.com/TODO", "f(*todo)"),
    ],
)
def test_other_uses_of_the_word_are_no_todo(line):
    assert comments.todo_in(line) is None
