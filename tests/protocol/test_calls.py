"""Operations as requests and commands, errors, folders and settings."""

import asyncio
import shutil
from pathlib import Path

import pytest
from lsprotocol import types as lsp

from stoneforge.operations.table import all_operations
from stoneforge.quarry.setup import initialize
from stoneforge_lsp import manual
from stoneforge_lsp.methods import calls
from tests.support.repos import make_repo, write_files
from tests.support.waiting import until

session_loop = pytest.mark.asyncio(loop_scope="session")
once = pytest.mark.parametrize("profile", ["neovim"])


def test_the_protocol_page_is_current():
    page = Path(__file__).parents[2] / "docs/protocol.md"
    current = manual.current(page) == page.read_text(encoding="utf-8")
    assert current, "Run `python -m stoneforge_lsp.manual`."


def test_no_method_of_the_server_hides_an_operation():
    names = {each.name for each in all_operations()}
    assert not names & calls.OWN.keys() and names >= calls.EXTENDED.keys()


@session_loop
async def test_an_operation_is_a_request_and_a_command(editor, team, repo):
    commands = editor.started.capabilities.execute_command_provider.commands
    assert {f"stoneforge.{each.name}" for each in all_operations()} <= set(commands)
    metadata = {"from": {"x-y": [None]}}
    one = await editor.call("task.create", title="One", metadata=metadata)
    await editor.run(lsp.Command("", "stoneforge.task.create", arguments=[{"title": "Two"}]))
    page = await editor.call("task.list", limit=1, offset=1)
    assert (page["total"], page["items"][0]["id"], one["metadata"]) == (2, one["id"], metadata)
    assert (await editor.call("show", id=one["id"]))["title"] == "One"
    assert editor.messages == []
    await editor.run(lsp.Command("", "stoneforge.daemon.status"))
    await editor.told("Auto-dispatch is off")

    assert editor.changes[0]["ids"] is None
    id = await team.add("Three", accept=False)
    change = await until(lambda: next((c for c in editor.changes if id in (c["ids"] or ())), None))
    assert "task" in change["types"] and change["workspace"] == repo.as_uri()
    assert change["summary"]["ready"] == 3


@session_loop
async def test_a_bad_call_is_told_why(editor, repo):
    file = editor.open(repo / "README.md")
    for operation, params, code, cause in [
        ("task.create", {}, -32602, "title"),
        ("task.create", {"title": ["x"]}, -32602, "title"),
        ("task.create", {"title": "x", "priorty": 1}, -32602, "Did you mean priority?"),
        ("task.create", {"title": "\ud800"}, -32602, "UTF-8"),
        ("task.create", {"uri": file.uri, "range": {"start": {}}}, -32602, "range.start"),
        ("task.create", {"uri": "untitled:1"}, -32602, "not a file"),
        ("task.delegate", {}, -32602, "an id, a place or a title"),
        ("task.list", {"limit": "many"}, -32602, "limit"),
        ("task.list", {"workspace": 3}, -32602, "workspace"),
        ("task.close", {"id": "el-nope"}, -32803, "el-nope"),
        ("task.nope", {}, -32601, "task.nope"),
        ("view.open", {"name": "../../x"}, -32803, "no view"),
        ("link", {"uri": file.uri}, -32602, "no TODO"),
        ("rows", {"uri": file.uri}, -32803, "not an open view"),
        ("choose", {}, -32602, "operation"),
        ("answer", {"prompt": "a", "choice": "b"}, -32803, "no longer open"),
        ("session.subscribe", {"id": "nobody"}, -32803, "nobody"),
    ]:
        error = await editor.failure(operation, **params)
        assert (error.code, cause in error.message) == (code, True), error.message
        assert "Traceback" not in error.message and list(error.data) == ["code"]
    assert await editor.call("choose", operation="task.close", params={"id": "el-nope"}) is None
    await editor.told("No task has the id")


@once
@session_loop
async def test_several_folders_each_have_their_own_workspace(editor, team, repo, tmp_path):
    other = make_repo(tmp_path / "other é")
    editor.move_folders(added=[other])
    assert [each["exists"] for each in await editor.call("workspaces")] == [True, False]
    await initialize(other)  # As by `sf init` in a terminal.
    await editor.opened(other)

    here = await editor.call("task.create", title="Here")
    there = await editor.call("task.create", title="There", workspace=(other / "a/b").as_uri())
    assert [task.id for task in await team.quarry.ready()] == [here["id"]]
    assert (await editor.call("task.close", id=there["id"]))["status"] == "closed"
    file = editor.open(other / "a.py", f"# {here['id']} {there['id']}\n")
    assert "There" in (await until(lambda: file.hover(there["id"]))).contents.value
    assert await file.hover(here["id"]) is None

    library = make_repo(tmp_path / "library")
    await initialize(library)
    assert await editor.open(library / "a.py", "# TODO: Not ours\n").actions("TODO") == {}
    editor.move_folders(removed=[other])


@once
@session_loop
async def test_a_broken_configuration_is_named_and_then_got_over(bare, repo):
    write_files(repo, {"whole/config.yaml": "merge:\n  strategy: sideways\n"})
    (repo / "whole").rename(repo / ".stoneforge")  # Or it might be opened while still empty.
    await bare.told("config.yaml:2")
    assert "config.yaml:2" in (await bare.failure("task.list")).message
    await bare.open(repo / ".stoneforge/config.yaml").marked("strategy")
    write_files(repo, {".stoneforge/config.yaml": "merge:\n  strategy: squash\n"})
    await bare.opened(repo)


@once
@session_loop
async def test_settings_take_effect_when_they_change(editor, team):
    editor.set(announce="loudly")
    await editor.told("A setting is wrong.*announce")
    editor.set(announce=False, progress=False, liveViews="disk")
    bars, board = len(editor.client.progress_reports), await editor.view("board")
    await team.add("Quiet")
    await board.shows("Recently landed")
    assert not board.dirty and board.path.read_text() == board.text
    assert (len(editor.messages), len(editor.client.progress_reports)) == (1, bars)


@once
@session_loop
async def test_a_held_store_delays_no_hover_and_a_call_can_be_cancelled(editor, team, repo):
    id = await team.add("One", accept=False)
    file = editor.open(repo / "a.py", f"# {id}\n# TODO: More\n")
    await until(lambda: file.hover(id))
    async with team.quarry.write():  # The rebuild that follows waits for this lock.
        for path in team.quarry.workspace.directory.glob("cache.db*"):
            path.unlink()
        assert await file.hover(id) is None
        assert "Create task" in await file.actions("TODO")
        waiting = editor.client.protocol.send_request("stoneforge/stats", {}, msg_id="slow")
        editor.client.cancel_request(lsp.CancelParams("slow"))
        [error] = await asyncio.gather(asyncio.wrap_future(waiting), return_exceptions=True)
        assert error.code == -32800
    assert "One" in (await until(lambda: file.hover(id))).contents.value


@once
@session_loop
async def test_outside_git_tasks_work_and_agents_say_what_is_missing(bare, repo):
    shutil.rmtree(repo / ".git")
    other = repo.with_name("plain")
    write_files(other, {"src/a.py": "# TODO: Start\n"})
    bare.move_folders(added=[other])
    file = bare.open(other / "src/a.py")
    await file.act("TODO", "Hand to an agent")
    await bare.told("git init")
    assert not (other / ".stoneforge").exists()
    assert (await file.act("TODO", "Create task"))["metadata"]["source"]["path"] == "src/a.py"
    assert (other / ".stoneforge").exists()
    bare.move_folders(removed=[other])
