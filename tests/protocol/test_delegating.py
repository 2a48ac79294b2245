"""From a place in a file to a task, and on to a landed commit."""

import pytest
from lsprotocol import types as lsp

from stoneforge.core.elements import Task
from tests.support.repos import commit, git, write_files
from tests.support.team import script
from tests.support.waiting import until

pytestmark = pytest.mark.asyncio(loop_scope="session")

CODE = "def add(a, b):\n    return a + b\n"
TODO = "# TODO: Handle überflow 🌊 in add\n"


async def test_nothing_is_said_or_made_until_asked(bare, repo):
    file = bare.open(repo / "app.py", CODE + "# el-button el-abc123\n" + TODO)
    assert await file.actions("return") == {}
    assert await file.hover("el-abc123") is None
    assert (await file.lenses(), await file.hints(), await file.complete("# el-")) == ((), (), {})
    assert list(await file.actions("TODO"))[:2] == ["Hand to an agent", "Create task"]
    assert await file.actions("TODO", only=[lsp.CodeActionKind.SourceFixAll]) == {}
    error = await bare.failure("task.list")
    assert (error.code, error.data) == (-32803, {"code": "WORKSPACE_NOT_FOUND"})
    assert not (repo / ".stoneforge").exists() and not (repo / ".git/stoneforge").exists()
    assert (bare.messages, file.marks) == ([], [])

    task = await file.act("TODO", "Create task")

    assert (task["title"], task["status"]) == ("Handle überflow 🌊 in add", "backlog")
    assert (await bare.call("task.list"))["total"] == 1
    await bare.told(f"Created {task['id']}")
    assert git(repo, "status", "--porcelain") == ""
    assert bare.questions == []


async def test_a_todo_is_trusted_committed_worked_on_and_landed(editor, team, repo):
    await team.call("trust", revoke=True)
    commit(repo, {"app.py": CODE, "other.txt": "1\n"})
    write_files(repo, {"other.txt": "2\n"})
    file = editor.open(repo / "app.py")
    file.replace("def", script("gate work; echo done >> app.py") + f"\n{TODO}def")
    file.save()
    assert (await file.actions("TODO"))["Hand to an agent"].command == "stoneforge.task.delegate"

    handing = file.act("TODO", "Hand to an agent")
    id = (await editor.answering(handing, file, "TODO", "Trust", "Commit the file"))["id"]

    assert "merge.test_command: true" in editor.questions[0]
    assert "app.py has changes" in editor.questions[1]
    assert git(repo, "status", "--porcelain") == "M other.txt"
    await team.reached("work")
    assert f"{TODO}def add" in team.prompt(id) and "app.py:4" in team.prompt(id)

    async def working():
        return [lens.command.title for lens in await file.lenses()][:1] == [f"{id}: working"]

    await until(working)
    assert "Hand to an agent" not in await file.actions("TODO")
    team.open("work")
    await editor.told("Landed on main as .*: Handle überflow")
    assert (repo / "app.py").read_text() == f"{file.text}done\n"
    assert [each["id"] for change in editor.changes for each in change["landed"]] == [id]
    if editor.profile != "minimal":
        reports = editor.client.progress_reports.values()
        bar = [each for each in reports if each and each[0].title.startswith("Handle")][-1]
        await until(lambda: bar[-1].kind == "end")


@pytest.mark.parametrize("profile", ["neovim"])
async def test_a_todo_in_a_linked_worktree_lands_on_its_branch(team, launch, tmp_path):
    linked, before = tmp_path / "linked", team.git("rev-parse", "main")
    team.git("worktree", "add", "-b", "feature", str(linked))
    (linked / "app.py").write_text(f"{script('echo done >> app.py')}\n{TODO}")
    there = await launch(linked, handOver=False)
    file = there.open(linked / "app.py")

    handing = file.act("TODO", "Hand to an agent")
    await team.landed((await there.answering(handing, file, "TODO", "Commit the file"))["id"])

    assert (linked / "app.py").read_text() == f"{file.text}done\n"
    assert team.git("rev-parse", "main") == before


async def test_declining_trust_starts_and_creates_nothing(bare, repo):
    file = bare.open(repo / "README.md", "<!-- TODO: Write more -->\n")
    handing = file.act("TODO", "Hand to an agent")
    assert await bare.answering(handing, file, "TODO", "Not now") is None
    assert (await bare.call("task.list"))["total"] == 0
    assert not (await bare.call("status", peek=True))["trusted"]
    assert git(repo, "status", "--porcelain") == ""


async def test_a_failure_is_marked_at_the_todo_until_it_is_handled(editor, team, repo):
    await team.configure(dispatch={"max_attempts": 1})
    commit(repo, {"app.py": f"{script('exit 3')}\n{TODO}"})
    file = editor.open(repo / "app.py")
    id = (await file.act("TODO", "Hand to an agent"))["id"]

    [mark] = await until(lambda: file.marks)

    assert (mark.code, mark.severity) == ("attempts", lsp.DiagnosticSeverity.Error)
    assert file.between(mark.range) == TODO.strip()
    assert "Try again" in await file.actions("TODO")
    await editor.told("Needs you: Handle")
    await team.call("task.close", id=id)
    await until(lambda: not file.marks)


async def test_tasks_from_a_selection_and_from_another_tools_diagnostic(editor, team, repo):
    file = editor.open(repo / "app.py", CODE)
    message = f"b is unbound, see {repo}/lib.py"
    said = lsp.Diagnostic(file.span("a + b"), message, code="F821", source="ruff")
    mended = await file.act("return", "Create task: b is", diagnostics=[said])
    assert mended["title"] == "Fix app.py: b is unbound, see lib.py (ruff F821)"
    assert mended["metadata"]["source"]["line"] == 2

    picked = await file.act("def add(a, b):", "Create task from the selection", select=True)
    description = await team.quarry.description(await team.task(picked["id"]))
    assert description == "This is about app.py:1.\n\n```py\ndef add(a, b):\n```"
    assert editor.shown == [repo / f".stoneforge/views/tasks/{picked['id']}.md"]

    automatic = {"trigger_kind": lsp.CodeActionTriggerKind.Automatic, "diagnostics": [said]}
    assert await editor.open(repo / "b.py", CODE).actions("def add", True, **automatic) == {}


@pytest.mark.parametrize("profile", ["vscode"])
async def test_a_client_that_takes_input_is_asked_what_to_do(editor, team, repo):
    editor.set(input=True)
    commit(repo, {"app.py": CODE})
    file = editor.open(repo / "app.py")
    editor.typed += [None, f"Subtract as well\n{script('echo x > x')}"]
    assert await file.act("def add", "Hand the selection", select=True) is None
    assert (await editor.call("task.list"))["total"] == 0
    id = (await file.act("def add", "Hand the selection", select=True))["id"]
    await team.landed(id)
    assert (await team.task(id)).title == "Subtract as well"


@pytest.mark.parametrize("profile", ["neovim"])
async def test_nothing_but_the_comment_leaves_an_ignored_file(editor, team, repo):
    write_files(repo, {".gitignore": ".env\n", ".env": "KEY=hunter2\n# TODO: Rotate the key\n"})
    await editor.open(repo / ".env").act("TODO", "Create task")
    journal = team.quarry.workspace.journal_file.read_text()
    assert "Rotate the key" in journal and "hunter2" not in journal


async def test_the_director_is_asked_about_a_place(editor, team, repo):
    file = editor.open(repo / "app.py", CODE + TODO)
    director = (await file.act("TODO", "Ask the director"))["id"]
    await until((team.scratch / f"prompt-{director}").exists)
    await until(lambda: "return a + b" in team.prompt(director))
    assert "Remove that comment" not in team.prompt(director)
    assert editor.shown == [repo / f".stoneforge/views/sessions/{director}.md"]


async def test_a_task_follows_its_place(editor, team, repo):
    commit(repo, {"app.py": f"import os\n{TODO}{CODE}"})
    file = editor.open(repo / "app.py")
    id = (await file.act("TODO", "Create task"))["id"]

    async def hinted():
        [hint] = await until(file.hints)
        assert hint.label == f"{id} backlog"
        return file.line_at(hint.position)

    assert await hinted() == TODO.strip()
    file.replace("import os\n", "import os\nimport re\n\n")
    file.replace("Handle überflow 🌊 in add", "Something else entirely")
    assert await hinted() == "# TODO: Something else entirely"

    async def source():
        return (await team.quarry.get(id, Task)).metadata["source"]

    async def reworded():
        return "Something else" in (await source())["text"]

    async def moved():
        return (await source())["path"] == "lib/app.py"

    file.save()
    await until(reworded)
    file.close()
    write_files(
        repo, {"lib/app.py": "# New lines\n" * 40 + file.text.replace("entirely", "at all")}
    )
    renames = [lsp.FileRename(file.uri, (repo / "lib/app.py").as_uri())]
    editor.client.workspace_did_rename_files(lsp.RenameFilesParams(renames))
    await until(moved)
    file = editor.open(repo / "lib/app.py")
    assert await hinted() == "# TODO: Something else at all"
    await (await editor.view(id)).act("title:", "Go to its place")
    assert editor.client.shown_documents[-1].selection.start.line == 43
