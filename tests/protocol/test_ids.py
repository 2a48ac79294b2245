"""Task ids in source files, and finding tasks from anywhere."""

import pytest
from lsprotocol import types as lsp

from tests.support.repos import commit, write_files
from tests.support.waiting import until

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def test_an_id_is_explained_in_place(editor, team, repo):
    first = await team.add("Parse *dates* ![x](y)", accept=False)
    second = await team.add("Show dates", after=[first], accept=False)
    # Positions differ between encodings after these, and a form feed ends no line.
    file = editor.open(repo / "a.py", f"\f\nx = '🌊é'  # TODO({second}): soon\n# see {first}\n")

    hover = await until(lambda: file.hover(second))
    assert file.between(hover.range) == second
    assert f"{second} · open · P3" in hover.contents.value
    assert f"Waits for {first}" in hover.contents.value
    text = (await file.hover(first)).contents.value
    plain = editor.profile == "minimal"
    assert text.startswith("Parse *dates*" if plain else r"**Parse \*dates\* !\[x\](y)**")
    assert await file.hover("x = ") is None

    hint = (await file.hints())[0]
    assert (hint.position, hint.label) == (file.span(second).end, "Show dates: open")
    lenses = await file.lenses()
    assert [lens.command.title for lens in lenses] == [f"{second}: open", "Hand to an agent"]
    await editor.run(lenses[0].command)
    assert editor.shown == [repo / f".stoneforge/views/tasks/{second}.md"]

    editor.refreshes.clear()
    await team.call("task.defer", id=second)
    assert "deferred" in (await file.hover(second)).contents.value
    if not plain:
        await until(lambda: editor.refreshes)


async def test_definition_references_symbols_and_hierarchy(editor, team, repo):
    client = editor.client
    first = await team.add("Parse dates", accept=False)
    second = await team.add("Show dates", after=[first], accept=False)
    notes = await team.call("document.create", title="Notes on dates", content="ISO only.")
    commit(repo, {"kept.c": f"\n/* 🌊 {first} */\n"})
    write_files(repo, {"new.rs": f"// FIXME({first})\n// {first}x\n"})
    file = editor.open(repo / "unsaved.py", f"# {first} {second}\n")

    asked = lsp.DefinitionParams(file.id, file.at(first))
    place = await until(lambda: client.text_document_definition_async(asked))
    path = repo / f".stoneforge/views/tasks/{first}.md"
    assert place.uri == path.as_uri() and "title: Parse dates" in path.read_text()

    asked = lsp.ReferenceParams(lsp.ReferenceContext(False), file.id, file.at(first))
    found = await client.text_document_references_async(asked)
    assert [(each.uri.rpartition("/")[2], each.range.start.line) for each in found] == [
        *(("kept.c", 1), ("new.rs", 0), ("unsaved.py", 0))
    ]
    assert editor.open(repo / "kept.c").between(found[0].range) == first

    symbols = await client.workspace_symbol_async(lsp.WorkspaceSymbolParams("DATES"))
    assert {each.name for each in symbols} == {
        *(f"Parse dates ({first})", f"Show dates ({second})", f"Notes on dates ({notes.id})")
    }
    assert "ISO only." in (repo / f".stoneforge/views/documents/{notes.id}.md").read_text()
    assert not await client.workspace_symbol_async(lsp.WorkspaceSymbolParams(""))

    asked = lsp.CallHierarchyPrepareParams(file.id, file.at(second))
    [item] = await client.text_document_prepare_call_hierarchy_async(asked)
    outgoing = lsp.CallHierarchyOutgoingCallsParams(item)
    [blocker] = await client.call_hierarchy_outgoing_calls_async(outgoing)
    assert blocker.to.name == f"Parse dates ({first})"
    incoming = lsp.CallHierarchyIncomingCallsParams(blocker.to)
    [dependant] = await client.call_hierarchy_incoming_calls_async(incoming)
    assert dependant.from_.name == item.name


async def test_ids_are_completed_by_title(editor, team, repo):
    id = await team.add("Retry the upload", accept=False)
    await team.add("Something else", accept=False)
    file = editor.open(repo / "a.vue", "// 🌊 TODO(retry up)\n// see el-uplo\n<el-up\nf(el-up)\n")
    for typed, replaced in (("TODO(retry up", "retry up"), ("see el-uplo", "el-uplo")):
        [(label, edit)] = (await until(lambda: file.complete(typed))).items()  # noqa: B023
        assert (label, edit.new_text, file.between(edit.range)) == (
            "Retry the upload",
            id,
            replaced,
        )
    assert await file.complete("<el-up") == await file.complete("f(el-up") == {}


async def test_a_comment_is_linked_and_marked_when_its_task_is_closed_or_unknown(
    editor, team, repo
):
    file = editor.open(
        repo / "a.py", "x = '🌊'  # TODO(maintainers): Tidy\n# FIXME(el-zzzz) Go\ny\n"
    )
    unknown = await file.marked("No task has the id el-zzzz.")
    assert file.between(unknown.range) == "el-zzzz"
    if editor.profile == "minimal":  # It takes no edits, and so is offered none.
        offered = [*await file.actions("TODO"), *await file.actions("FIXME")]
        assert not [title for title in offered if "comment" in title or " id" in title]
        return

    id = (await file.act("TODO", "link the comment"))["id"]
    other = (await file.act("FIXME", "Create a task for it"))["id"]
    assert file.text == f"x = '🌊'  # TODO(maintainers, {id}): Tidy\n# FIXME({other}) Go\ny\n"
    await until(lambda: not file.marks)

    await team.call("task.close", id=id)
    await file.marked(f"{id} is closed: Tidy")
    await file.act("TODO", "Reopen the task")
    await until(lambda: not file.marks)
    await team.call("task.close", id=id)
    await team.call("delete", id=other)
    await file.marked(f"{other} was deleted.")
    await file.act("TODO", "Remove the id")
    await file.act("FIXME", "Remove the comment")
    assert file.text == "x = '🌊'  # TODO(maintainers): Tidy\ny\n"
