import time

from stoneforge.smithy.jobs import Job
from stoneforge.smithy.pruning import sweep
from stoneforge.smithy.sessions.transcript import SessionRecord, transcript_dir
from tests.support.waiting import until


def transcripts(team):
    return {path.stem for path in transcript_dir(team.quarry.workspace.private_dir).iterdir()}


def saved(team):
    return {ref.rpartition("/")[2] for ref in team.git("for-each-ref", "refs/stoneforge").split()}


async def gc(team, **params):
    swept = await team.call("gc", **{"age": 0, "history": 0} | params)
    return {each.what: each.count for each in swept.removed}, "\n".join(swept.kept)


async def test_what_has_landed_goes_and_all_other_work_can_still_be_had(team):
    await team.configure(dispatch={"max_attempts": 1})
    landed = await team.add("Lands")
    held = await team.add("Fails", "echo half > half.txt; exit 1")
    dropped = await team.add("Is given up", "echo idea > idea.txt; exit 1")
    async with team.running():
        await team.at_rest()
        await team.call("task.close", id=dropped)
        await team.at_rest()

    assert await gc(team, age=30, history=365) == ({}, "")
    foretold = await gc(team, dryRun=True)
    assert landed in saved(team) and len(transcripts(team)) == 3
    removed, kept = await gc(team)

    assert (removed, kept) == foretold and removed["transcripts"] == 2
    assert landed not in saved(team) and await team.job(landed) is None
    assert transcripts(team) == {(await team.job(held)).session}
    worktrees = team.quarry.workspace.worktrees_dir
    assert (worktrees / held / "half.txt").exists() and f"sf task restore {dropped}" in kept
    await team.call("task.restore", id=dropped)
    await gc(team)
    assert (worktrees / dropped / "idea.txt").read_text() == "idea\n"


async def test_a_change_that_the_target_no_longer_holds_is_kept(team):
    id = await team.add("Lands")
    await team.run()
    team.git("reset", "--hard", "HEAD~1")

    _, kept = await gc(team)

    assert id in kept and id in saved(team)


async def test_a_kept_worktree_goes_only_while_it_holds_nothing_new(team):
    await team.configure(merge={"auto_cleanup": False})
    plain, edited = await team.add("One"), await team.add("Two")
    await team.run()
    worktrees = team.quarry.workspace.worktrees_dir
    (worktrees / edited / "mine.txt").write_text("mine")
    (worktrees / "unknown").mkdir()
    (worktrees / "unknown" / "notes.txt").write_text("notes")

    removed, kept = await gc(team)

    assert removed["worktrees"] == 1 and not (worktrees / plain).exists()
    assert plain not in team.git("worktree", "list")
    assert (worktrees / edited / "mine.txt").exists() and edited in kept
    assert (worktrees / "unknown" / "notes.txt").exists() and "unknown" in kept


async def test_a_view_with_edits_that_were_never_applied_is_kept(team):
    ids = [await team.add(title, accept=False) for title in ("Read", "Edited")]
    for id in ids:
        await team.call("view.open", name=id)
    read, edited = (team.quarry.workspace.views_dir / f"tasks/{id}.md" for id in ids)
    edited.write_text(edited.read_text() + "A long thought.\n")

    await gc(team)

    assert not read.exists() and "A long thought" in edited.read_text()


async def test_the_leader_sweeps_once_a_day_and_caps_the_transcripts(team, monkeypatch):
    await team.add("First")
    await team.add("Second")
    await team.run()
    folder = transcript_dir(team.quarry.workspace.private_dir)
    newest = max(folder.iterdir(), key=lambda path: path.stat().st_mtime)
    monkeypatch.setattr(sweep, "TRANSCRIPT_BYTES", newest.stat().st_size)
    await team.run()
    assert len(transcripts(team)) == 2

    await team.smithy.records.put(sweep.LastSweep(at=time.time() - sweep.DAY))
    async with team.running():
        await until(lambda: transcripts(team) == {newest.stem})

    assert [await team.smithy.records.count(kind) for kind in (Job, SessionRecord)] == [2, 2]
