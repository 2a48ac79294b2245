import pytest
from git import Git as GitProgram

from stoneforge.core.errors import StoneforgeError
from stoneforge.operations.roles import Caller, Role
from stoneforge.smithy import jobs, registry
from stoneforge.smithy.attention.items import Notice
from stoneforge.smithy.jobs import Job, Outcome
from stoneforge.smithy.landing import approval, status
from stoneforge.smithy.roles import AgentRole, Profile, StewardFocus
from tests.support.repos import commit, git


@pytest.fixture
async def forge(forge_at, repo):
    return await forge_at(repo, require_approval=True)


async def test_a_change_waits_with_its_diff_and_result_and_is_not_tested_twice(forge):
    id = await forge.start("Reshape", {"a.txt": "a\n", "logo.png": "\0"})
    git(forge.worktree(id), "mv", "README.md", "docs é.md")
    await forge.finish(id)
    await forge.drain()
    shown = await forge.call("review.show", id=id)
    assert shown.tests.passed and shown.stage == "review"
    assert [(f.status, f.old_path, f.path, f.added, f.binary) for f in shown.files] == [
        ("added", None, "a.txt", 1, False),
        ("renamed", "README.md", "docs é.md", 0, False),
        ("added", None, "logo.png", 0, True),
    ]
    assert (await forge.call("review.diff", id=id, paths=["a.txt"])).diff.endswith("\n+a\n")
    assert (await forge.call("review.file", commit=shown.head, path="a.txt")).text == "a\n"
    assert not (await forge.call("review.file", commit=shown.base, path="a.txt")).exists
    assert await status.awaiting_review(forge.smithy) == 1
    [row] = (await forge.call("queue")).items
    assert (row.position, row.title, row.moving) == (1, "Reshape", False)

    [item] = await forge.attention()
    assert (await forge.call(item.choices[0].operation, **item.choices[0].params)).merged
    assert len(forge.runs) == 1


async def test_comments_go_in_one_round_and_the_next_shows_only_what_is_new(forge):
    id = await forge.submit("Add", {"a.txt": "one\ntwo\n", "b.txt": "b\n"})
    await forge.drain()
    first = (await forge.call("review.show", id=id)).head
    await forge.call("review.comment", id=id, path="./a.txt:2:7", text="Say three.")
    await forge.call("review.comment", id=id, path=str(forge.worktree(id) / "b.txt"), text="Why?")
    regret = await forge.call("review.comment", id=id, path="a.txt:1-2", text="Regretted.")
    assert (regret.path, regret.line, regret.end_line) == ("a.txt", 1, 2)
    await forge.call("review.uncomment", comment=regret.id)
    assert len((await forge.call("review.findings")).items) == 2
    await forge.call("review.request-changes", id=id, message="Nearly.")
    job = await forge.job(id)
    [note] = job.notes
    assert "a.txt:2:\n> two\nSay three." in note.text
    assert "Nearly." in note.text and "on b.txt:\nWhy?" in note.text and "Regret" not in note.text
    assert (job.phase, job.failures, job.fixes) == ("pending", 0, ())

    commit(forge.repo, {"unrelated.txt": "x\n"})
    await forge.call("task.sync", id=id)
    await forge.finish(id, {"a.txt": "one\nthree\n"})
    await forge.drain()
    assert (await forge.call("review.findings")).items == []
    for seen in ({}, {"commit": first}):
        with pytest.raises(StoneforgeError, match="that you saw"):
            await forge.call("task.approve", id=id, **seen)
    shown = await forge.call("review.show", id=id, since_last=True)
    from_target = [("unrelated.txt", 1, 0)] if GitProgram().version_info < (2, 38) else []
    assert [(f.path, f.added, f.removed) for f in shown.files] == [("a.txt", 1, 1), *from_target]
    assert (await forge.call("task.approve", id=id)).merged


async def test_an_approval_does_not_pass_to_the_fix_of_a_conflict(forge):
    id = await forge.submit("Edit", {"README.md": "Mine.\n"})
    await forge.drain()
    commit(forge.repo, {"README.md": "Theirs.\n"})
    assert (await forge.call("task.approve", id=id)).status == "conflict"
    await forge.finish(id, {"README.md": "Unseen.\n"})
    await forge.drain()
    assert (await forge.standing(id)).stage == "review"


async def test_bad_comments_and_verdicts_are_refused_with_the_cause(forge):
    id = await forge.submit("Add", {"a.txt": "one\n"})
    working = await forge.start()
    for name, params, cause in [
        ("review.comment", {"id": id, "text": " "}, "characters"),
        ("review.comment", {"id": id, "text": "x", "path": "nope"}, "no file nope"),
        ("review.comment", {"id": id, "text": "x", "path": "a.txt", "line": 9}, "no such lines"),
        ("review.comment", {"id": id, "text": "x", "line": 1}, "needs the file"),
        ("review.request-changes", {"id": id}, "Say what should change"),
        ("task.approve", {"id": working}, "with its agent"),
        ("task.approve", {"id": id, "caller": Caller(Role.STEWARD, "el-abc")}, "may not"),
        ("task.merge", {"id": id, "caller": Caller(Role.WORKER, "el-abc")}, "may not"),
    ]:
        with pytest.raises(StoneforgeError, match=cause):
            await forge.call(name, **params)


async def test_hooks_and_agent_settings_always_need_approval(forge_at, repo):
    forge = await forge_at(repo, require_approval=False, protected_paths=["/deploy/**/*.sh"])
    git(repo, "config", "core.hooksPath", "tools/hooks")
    guarded = [".claude/settings.json", "tools/hooks/pre-push", "deploy/run.sh"]
    ids = [await forge.submit(name, {name: "{}\n"}) for name in (*guarded, "tools/other")]
    await forge.drain()
    assert forge.files() == {"README.md", "tools/other"}
    for id, name in zip(ids, guarded, strict=False):
        assert name in (await forge.standing(id)).reason


@pytest.mark.parametrize(
    "path", [".stoneforge/config.yaml", "app/.stoneforge/prompts/x.md", ".Husky/x", ".mcp.json"]
)
def test_protected_paths(path):
    assert approval.matching(approval.PROTECTED, [path, "src/claude.py", "x.mcp.json"]) == (path,)


async def test_with_no_test_command_a_change_waits_for_approval(forge_at, repo):
    forge = await forge_at(repo, check=None, require_approval=False)
    id = await forge.submit("Add", {"a.txt": "a\n"})
    await forge.drain()
    assert "no test command" in (await forge.standing(id)).reason
    await forge.call("task.approve", id=id)
    assert "untested" in (await forge.task(id)).close_reason


@pytest.mark.parametrize(
    ("preset", "lands_on"), [("auto", "main"), ("review", "stoneforge/review"), ("approve", None)]
)
async def test_upstreams_presets(team, preset, lands_on):
    del team.config["merge"]["require_approval"]
    await team.configure(workflow={"preset": preset})
    id = await team.add("Add")
    await team.run()
    if lands_on:
        landed = (await team.landed(id)).commit
        assert team.git("branch", "--format=%(refname:short)", "--contains", landed) == lands_on
    else:
        assert (await team.needs("review")).task == id


async def test_a_steward_can_reject_and_endorse_and_its_silence_calls_the_human(forge_at, repo):
    forge = await forge_at(repo, reviewer="critic")
    profile = Profile(agent_role=AgentRole.STEWARD, steward_focus=StewardFocus.MERGE)
    steward = await registry.register(forge.smithy.quarry, "critic", profile)
    caller = Caller(Role.STEWARD, steward.id)

    async def end_turn():
        await forge.smithy.records.change(
            Job, steward.id, lambda job: jobs.finished(job, Outcome.ANSWERED, 0)
        )
        await forge.drain()

    id = await forge.submit("Add", {"a.txt": "a\n"})
    other = await forge.submit("Other", {"b.txt": "b\n"})
    await forge.drain()
    assert (await forge.job(steward.id)).directory == str(forge.worktree(id))
    with pytest.raises(StoneforgeError, match="not asked"):
        await forge.call("review.endorse", caller, id=other)
    await forge.call("review.comment", caller, id=id, path="a.txt", line=1, text="Wrong.")
    await forge.call("task.reject", caller, id=id, reason="See the comment.")
    assert "critic, on a.txt:1" in await forge.note(id)
    assert (await forge.job(id)).failures == 1

    await end_turn()
    assert other in await forge.note(steward.id)
    await end_turn()
    assert "gave no verdict" in (await forge.standing(other)).reason

    await forge.finish(id, {"a.txt": "right\n"})
    await forge.drain()
    await forge.call("review.endorse", caller, id=id)
    await forge.drain()
    assert await forge.landed(id)


async def test_an_edit_that_a_rename_carries_into_a_hook_needs_approval(forge_at, repo):
    text = "".join(f"check {n}\n" for n in range(20))
    commit(repo, {"check.sh": text})
    forge = await forge_at(repo, require_approval=False)
    id = await forge.submit("Edit", {"check.sh": f"{text}more\n"})
    (repo / ".husky").mkdir()
    git(repo, "mv", "check.sh", ".husky/pre-commit")
    git(repo, "commit", "-qm", "Make it a hook")
    await forge.drain()
    assert ".husky/pre-commit" in (await forge.standing(id)).reason


async def test_an_edit_made_during_the_review_is_reported_as_not_landed(forge):
    id = await forge.submit("Add", {"a.txt": "tpyo\n"})
    await forge.drain()
    (forge.worktree(id) / "a.txt").write_text("typo\n")
    await forge.call("task.approve", id=id)
    [notice] = await forge.smithy.records.all(Notice)
    assert "a.txt" in notice.title and notice.todo == f"sf task restore {id}"
    await forge.call("task.restore", id=id)
    assert (forge.worktree(id) / "a.txt").read_text() == "typo\n"
