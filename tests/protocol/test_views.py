"""Views follow changes, carry choices, and never cost the user an edit."""

import re

import pytest

from stoneforge.core.elements import Plan, Task
from stoneforge.operations.context import Context
from stoneforge.operations.roles import Caller
from stoneforge.operations.table import invoke
from tests.support.repos import commit
from tests.support.team import script
from tests.support.waiting import until

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def test_the_board_is_live_until_it_is_edited(editor, team, repo):
    first = await team.add("Parse dates", "gate work; echo 1 > a", accept=False)
    await editor.call("board")
    board = editor.open(editor.shown[0])
    second = await team.add("Show dates", after=[first], accept=False)
    await board.shows(f"Blocked (1)\n\n- {second} P3 Show dates\n  Waits for {first} Parse dates")
    rows = await until(lambda: editor.call("rows", uri=board.uri))
    row = next(row for row in rows if row["id"] == first)
    assert (row["line"], row["choices"][0]["title"]) == (board.at(first).line, "Open the task")
    at_first = [each for each in await board.lenses() if each.range.start.line == row["line"]]
    assert "Hand to an agent" in [lens.command.title for lens in at_first]

    await board.act(first, "Hand to an agent")
    await board.shows(f"Working (1)\n\n- {first} Parse dates")
    board.type_below("Type what you want", "Sort dates")
    await board.marked("paused")
    team.open("work")
    await editor.told("Landed on main")
    assert "Sort dates" in board.text and "Recently landed" not in board.text

    assert (await board.act("Sort dates", "Create task"))["title"] == "Sort dates"
    if editor.profile != "minimal":
        await until(lambda: "\nSort dates" not in board.text)
        board.save()
        await board.shows(f"Recently landed\n\n- {first} Parse dates")
        board.replace("Auto-dispatch", "Oops")
        await board.act("Oops", "Drop my edits")
        await board.shows("Auto-dispatch is off")


async def test_saving_a_task_keeps_what_an_agent_changed_meanwhile(editor, team):
    fields = {"title": "Parse dates", "description": "One\n\nTwo\n\nThree", "tags": ["a", "b"]}
    id = (await team.call("task.create", **fields)).id
    file = await editor.view(id)
    await team.call("update", id=id, complexity=5)
    await file.shows("complexity: 5")

    file.replace("priority: 3", "Priority: P1")
    file.replace("[a, b]", "[a, mine]")
    file.replace("One", "One, mine")
    edited = file.text
    theirs = {"title": "Parse all dates", "description": "One\n\nTwo\n\nThree, theirs"}
    await team.call("update", id=id, addTags=["theirs"], **theirs)
    marker = await team.add("Later", accept=False)
    await until(lambda: any(marker in (change["ids"] or ()) for change in editor.changes))
    assert file.text == edited
    file.save()

    await editor.told(f"Saved {id}: priority, tags, text")
    task = await team.task(id)
    assert (task.title, task.priority, task.complexity) == ("Parse all dates", 1, 5)
    assert set(task.tags) == {"a", "mine", "theirs"}
    assert await team.quarry.description(task) == "One, mine\n\nTwo\n\nThree, theirs"
    await file.shows("title: Parse all dates")


@pytest.mark.parametrize("profile", ["vscode"])
async def test_a_save_that_the_server_has_yet_to_hear_of_is_not_overwritten(editor, team):
    id = await team.add("Parse dates", accept=False)
    file = await editor.view(id)
    saved = file.text.replace("Parse dates", "Parse times")
    file.path.write_text(saved, encoding="utf-8")
    await team.call("update", id=id, priority=1)
    await editor.call("view.open", name=id)
    assert file.path.read_text(encoding="utf-8") == saved

    file.replace("Parse dates", "Parse times")
    file.save()
    await file.shows("priority: 1")
    task = await team.task(id)
    assert (task.title, task.priority) == ("Parse times", 1)


async def test_a_task_file_is_checked_and_completed_as_it_is_typed(editor, team):
    first = await team.add("Parse dates", accept=False)
    second = await team.add("Show dates", after=[first], accept=False)
    file = await editor.view(first)
    file.replace("assignee:", "assignee: nobody")
    file.replace("deadline:", "deadline: 01/02/2030")
    file.replace("after: []", "after: [show]")
    file.replace("type: task\n", "ty\n")
    assert list(await until(lambda: file.complete("\nty"))) == ["type"]
    file.replace("\nty\n", "\n")
    assert "operator" in await file.complete("assignee: ")
    assert "deferred" in await file.complete("status: ")
    edit = (await file.complete("[show"))["Show dates"]
    file.edit(edit.range, edit.new_text)

    cycle = await file.marked(f"cycle: {first} -> {second} -> {first}")
    assert file.line_at(cycle.range.start) == f"after: [{second}]"
    assert file.line_at((await file.marked("nobody")).range.start) == "assignee: nobody"
    assert file.line_at((await file.marked("01/02/2030")).range.start).startswith("deadline")
    file.replace("Parse dates", "Parse them")
    file.save()
    await editor.told("Nothing was applied")
    assert "Nothing was applied" in (await editor.failure("task.delegate", id=first)).message
    assert (await team.task(first)).title == "Parse dates"

    file.close()
    await team.call("update", id=first, priority=1)
    file = await editor.view(first)
    for wrong in ("nobody", "01/02/2030", second):
        file.replace(wrong, "")
    file.save()
    await editor.told("Saved")
    task = await team.task(first)
    assert (task.title, task.priority) == ("Parse them", 1)


async def test_a_document_opens_and_saves(editor, team):
    id = (await team.call("document.create", title="Notes", content="Old\n")).id
    file = await editor.view(id)
    file.replace("Old", "New")
    file.save()
    assert (await editor.call("document.show", id=id))["content"] == "New\n"


async def test_a_checklist_becomes_a_plan_once(editor, team, repo):
    text = "# Dates 🌊\n\n- [ ] Parse\n  * [ ] Time zones\n- [ ] Show after: pa\n"
    file = editor.open(repo / "PLAN.md", text)
    assert list(await until(lambda: file.complete("after: pa"))) == ["Parse"]
    assert file.marks == []
    if editor.profile == "minimal":
        made = await editor.call("apply", uri=file.uri)
    else:
        made = await file.act("Parse", "Make a plan of this checklist")
        ids = re.findall(r"el-\w+", file.text)
        assert ids == [made["id"], *made["created"]]
        assert re.sub(r" \(el-\w+\)", "", file.text) == text
    parse, zones, show = made["created"]
    assert [each.id for each in await team.quarry.dependencies.blockers(show)] == [parse]
    assert parse in [each.id for each in await team.quarry.dependencies.parents(zones)]

    file.replace("\n- [ ] Show", "\n- [ ] Test after: nothing\n- [x] Show")
    await file.marked("names no task in this file")
    file.replace("nothing", "Show")
    again = await editor.call("apply", uri=file.uri)
    assert (again["id"], len(again["created"]), again["updated"]) == (made["id"], 1, [show])
    assert [(await team.quarry.list(kind)).total for kind in (Plan, Task)] == [1, 4]

    view = await editor.view(made["id"])
    view.type_below("Test", "- [ ] Ship")
    view.save()
    await editor.told("1 task added")
    await until(lambda: re.search(r"Ship \(el-", view.text))


async def test_a_question_is_answered_in_the_inbox(editor, team, repo):
    does = 'if [ $LAUNCH = 1 ]; then sf task ask "Which colour?"; else gate answered; fi'
    id = await team.add("Paint", does)
    path = repo / ".stoneforge/views/inbox.md"
    mark = await editor.marked(path, "Which colour?")
    assert [i["kind"] for change in editor.changes for i in change["attention"]] == ["question"]
    inbox = editor.open(path)
    assert inbox.line_at(mark.range.start) == f"- **Question** {id} Paint"

    with pytest.raises(Exception, match="Type the answer below"):
        await inbox.act("Which colour?", "Answer")
    inbox.type_below("Which colour?", "  The blue one")
    await inbox.act("The blue one", "Answer")

    await team.reached("answered")
    assert "The blue one" in team.prompt(id)
    await until(lambda: "question" not in [mark.code for mark in inbox.marks])


async def test_messages_are_read_replied_to_and_archived(editor, team):
    other = await team.call("entity.register", name="helpdesk", type="human")
    inbox = await editor.view("inbox")
    theirs = Context(team.quarry, Caller(entity_id=other.id))
    sent = await invoke(theirs, "message.send", {"to": "operator", "content": "Ready?"})
    await inbox.shows("Unread (1)")
    await until(lambda: editor.changes[-1]["summary"]["unread"] == 1)
    await inbox.act("Ready?", "Mark as read")
    await inbox.shows("## Read (1)")
    reply = {"operation": "message.reply", "params": {"id": sent.id}, "ask": "content"}
    assert (await editor.failure("choose", **reply)).data == {"code": "INPUT_NEEDED"}
    await editor.call("choose", text="Yes", **reply)
    assert (await team.call("inbox.list", entity="helpdesk")).items[0].content == "Yes"
    await inbox.act("Ready?", "Archive")
    await inbox.shows("No messages")


async def test_a_session_streams_and_is_steered_stopped_and_resumed(editor, team):
    id = await team.add(
        "Talk", 'echo "hello $LAUNCH"; gate "more$LAUNCH"; echo bye; gate end', accept=False
    )
    followed = await editor.call("session.subscribe", id=id)
    assert followed["session"] is None
    await editor.call("task.delegate", id=id)
    view = await editor.view(id, "session")

    def said():
        events = [entry["event"] for each in editor.events for entry in each["entries"]]
        return " ".join(event["text"] for event in events if event["type"] == "text").split()

    await view.shows("hello 1")
    team.open("more1")
    await until(lambda: "bye" in said())  # The view has that word in the prompt too.
    await view.act("bye", "Stop the agent")
    await view.shows("Held")
    view.type_below("Type below", "Mind the gap")
    await view.act("Mind the gap", "Send")
    await until(lambda: said() == ["hello", "1", "bye", "hello", "2"])
    assert "Mind the gap" in team.prompt(id)
    assert len({event["session"]["id"] for event in editor.events}) == 2
    assert any(event["session"]["endedAt"] for event in editor.events)

    await editor.call("session.unsubscribe", subscription=followed["subscription"])
    again = await editor.call("session.subscribe", id=id)
    assert again["excerpt"]["entries"][-1]["event"]["text"].strip() == "hello 2"
    editor.events.clear()
    team.open("more2")
    await until(said)
    assert {event["subscription"] for event in editor.events} == {again["subscription"]}
    await editor.call("session.unsubscribe", subscription=again["subscription"])


async def test_a_change_is_commented_on_sent_back_and_approved(editor, team, repo):
    await team.configure(merge={"require_approval": True})
    commit(repo, {"a.txt": "one\n"})
    id = await team.add("Count", 'echo "round $LAUNCH" >> a.txt')
    await team.needs("review")
    review = await editor.view(id, "review")
    review.type_below("+round 1", "Count on")
    await review.act("Count on", "Comment on this line")
    mark = await editor.marked(repo / f".stoneforge/.worktrees/{id}/a.txt", "Count on")
    assert mark.range.start.line == 1
    review.close()

    review = await editor.view(id, "review")
    assert "(not sent yet)\n> Count on" in review.text
    await review.act("Round 1", "Request changes")
    await review.shows("+round 2")
    assert "a.txt:2" in team.prompt(id)
    await review.act("Round 2", "Approve")
    await team.landed(id)
    assert (repo / "a.txt").read_text() == "one\nround 1\nround 2\n"


@pytest.mark.parametrize("profile", ["neovim"])
async def test_auto_dispatch_asks_before_it_takes_the_open_tasks(editor, team):
    id = (await team.call("task.create", title="One", description=script("echo 1 > a"))).id
    board = await editor.view("board")
    assert await editor.answering(board.act("Auto", "auto-dispatch on"), None, "", "Not") is None
    assert editor.questions == ["Auto-dispatch would hand 1 open task to agents."]
    assert not (await team.call("daemon.status")).auto
    await editor.answering(board.act("Auto", "auto-dispatch on"), None, "", "Turn it on")
    await team.landed(id)
