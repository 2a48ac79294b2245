from tests.agents.driving import require_agent
from tests.agents.harness import model  # noqa: F401
from tests.agents.steps import Call, Say, Shell, Write
from tests.support.waiting import until


async def test_a_review_round_trip_with_claude_code(model, team):  # noqa: F811
    require_agent("claude-code")
    await team.configure(provider="claude-code", merge={"require_approval": True})
    script = model.script(
        "Add a greeting",
        Write("greeting.txt", "hello\nwrold\n"),
        Shell("git add greeting.txt && git commit -m 'Greet the world'"),
        Call("task_complete", summary="Greeted."),
        Say("Finished the first round."),
        Shell("printf 'hello\\nworld\\n' > greeting.txt && git commit -am 'Mend the spelling'"),
        Call("task_complete", summary="Mended."),
    )
    id = await team.add("Add a greeting")
    async with team.running():
        first = await team.needs("review")
        conversation = (await team.job(id)).conversation
        await team.call("review.comment", id=id, path="greeting.txt", line=2, text="A typo.")
        await team.call("review.request-changes", id=id)
        second = await team.needs("review")
        assert second.id != first.id
        diff = (await team.call("review.diff", id=id, since_last=True)).diff
        assert diff.endswith(" hello\n-wrold\n+world\n")
        await team.choose(second)
        job = await team.landed(id)
    heard = script.requests[-1]
    assert "greeting.txt:2:\n> wrold\nA typo." in "\n".join(heard.said)
    assert len(heard.results) == 5, "the first round's tool results are in the same conversation"
    assert job.conversation == conversation
    assert (team.repo / "greeting.txt").read_text() == "hello\nworld\n"
    assert team.git("log", "-1", "--format=%s") == "Greet the world"


async def test_a_chain_of_fixes_shares_one_limit_of_attempts(team):
    await team.configure(merge={"test_command": "test ! -e bad"}, dispatch={"max_attempts": 2})
    id = await team.add("Break it", 'echo "$LAUNCH" > bad')
    await team.run()
    assert "tests failed" in (await team.needs("attempts")).why
    assert len(team.launches(id)) == 2 and len((await team.job(id)).fixes) == 1
    assert team.git("rev-list", "--count", "main") == "1"


async def test_an_agent_that_moves_the_target_is_reported_and_nothing_is_closed(team):
    team.git("switch", "-qc", "aside")
    await team.configure(merge={"target_branch": "main"})
    does = "echo a > a; git add a; git commit -qm A; git branch -f main HEAD"
    id = await team.add("Take a short cut", does)
    [item] = (await team.run()).needs_you
    assert item.task == id and "none of it is tested" in item.why
    assert (await team.task(id)).status != "closed"


async def test_a_task_that_names_a_busy_file_starts_after_one_that_does_not(team):
    await team.configure(dispatch={"max_workers": 2})
    await team.add("Edit", "echo x > shared.py; gate editing")
    blocker = await team.add("Hold a slot", "gate slot; echo y > y")
    async with team.running():
        await until(lambda: _is_busy(team))
        clashing = await team.add("Tidy shared.py", "gate clashing")
        await team.add("Something else", "gate other")
        await team.reached("slot")
        team.open("slot")
        await team.landed(blocker)
        await team.reached("other")
        assert team.launches(clashing) == []


async def _is_busy(team):
    return (await team.call("overlap.files")).items
