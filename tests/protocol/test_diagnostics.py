"""What agents, tests and merges leave to be seen in files."""

import pytest
from lsprotocol import types as lsp

from tests.support.repos import commit
from tests.support.waiting import until

pytestmark = pytest.mark.asyncio(loop_scope="session")
Severity = lsp.DiagnosticSeverity


async def test_lines_that_an_agent_changes_and_failures_in_its_worktree(editor, team, repo):
    tests = 'test ! -e bad || { echo "app.py:10: error: no good"; exit 1; }'
    await team.configure(merge={"test_command": tests})
    commit(repo, {"app.py": "".join(f"line {n}\n" for n in range(1, 21))})
    file = editor.open(repo / "app.py")
    does = 'sed -i "s/^line 10$/ten/" app.py; gate "edit$LAUNCH"; touch bad'
    id = await team.add("Spell ten", does)

    mark = await file.marked(f"{id} (Spell ten) is changing these lines.")
    assert (file.between(mark.range), mark.severity) == ("line 10", Severity.Information)
    file.replace("line 1\n", "new\nnew\nline 1\n")
    await until(lambda: file.marks[0].range.start.line == 11)
    assert file.marks[0].severity == Severity.Information
    file.replace("line 10", "mine")
    assert (await file.marked("will conflict")).severity == Severity.Warning
    theirs = repo / f".stoneforge/.worktrees/{id}/app.py"
    await file.act("mine", "Open the agent's version")
    assert editor.shown == [theirs]

    team.open("edit1")
    failure = await editor.marked(theirs, "no good")
    assert (failure.range.start.line, failure.severity) == (9, Severity.Error)
    assert "Read the change" in await editor.open(theirs).actions("ten")
    await team.call("task.close", id=id)
    await until(lambda: not (file.marks or editor.marks(theirs)))


async def test_the_configuration_and_playbooks_are_checked_and_completed(editor, repo):
    text = "merge:\n  stratgy: x\n  strategy: \n  te\nproviders:\n  mine:\n    \n"
    config = editor.open(repo / ".stoneforge/config.yaml", text.replace("  te\n", ""))
    assert config.between((await config.marked("did you mean strategy")).range) == "stratgy"
    config.replace(config.text, text)
    assert "squash" in await config.complete("strategy: ")
    edit = (await config.complete("  te"))["test_command"]
    assert (config.between(edit.range), edit.new_text) == ("te", "test_command: ")
    assert {"command", "acp"} <= (await config.complete("mine:\n    ")).keys()
    config.replace(config.text, "dispatch: {max_workers: 4}\n")
    await until(lambda: not config.marks)

    text = "name: ship\ntitle: Ship\nsteps:\n  - id: a\n    title: A\n    depends_on: [b]\n"
    playbook = editor.open(repo / ".stoneforge/playbooks/ship.playbook.yaml", text)
    assert (await playbook.marked("b")).range.start.line == 5
    playbook.replace("depends_on: [b]", "step_type: f")
    assert (await playbook.complete("step_type: f")).keys() == {"task", "function"}
    assert "priority" in await playbook.complete("    step")


async def test_bad_lines_and_conflict_markers_in_the_sync_files(editor, team):
    path = team.quarry.workspace.sync_files[0]
    good = path.read_text()
    path.write_text(f"{good}<<<<<<< HEAD\n{{torn\n")
    marks = await until(lambda: len(editor.marks(path)) == 2 and editor.marks(path))
    lines = good.count("\n")
    assert [mark.range.start.line for mark in marks] == [lines, lines + 1]
    assert "conflict" in marks[0].message
    path.write_text(good)
    await until(lambda: not editor.marks(path))
