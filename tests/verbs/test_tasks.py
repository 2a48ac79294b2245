import json
import shlex
import shutil
from pathlib import Path

import pytest

from tests.support.repos import git

UPSTREAM = Path(__file__).parents[3] / "shared/data/upstream-workspace"


def test_a_dependant_is_ready_once_its_blocker_closes(sf):
    first, second = sf.id("task create First"), sf.id("task create Second -p 1")
    sf(f"dependency add {second} {first}")
    assert [(t["id"], t["effectivePriority"]) for t in sf.json("ready")] == [(first, 1)]
    assert sf.ids("task list --status blocked") == sf.ids("blocked") == [second]
    assert first in sf(f"dependency why {second}") and first in sf(f"dependency tree {second}")
    assert f"{first} -> {second} -> {first}" in sf.fails(1, f"dep add {first} {second}")
    sf(f"close {first} --reason Done")
    assert sf.ids("ready") == [second]
    sf(f"reopen {first} --message 'It broke'")
    assert sf.ids("ready") == [first]
    assert sf(f"task describe {first}") == "Reopened: It broke\n"
    assert [e["action"] for e in sf.json(f"history {first}")] == ["reopened", "closed", "created"]
    sf(f"task describe {first} Rewritten")
    assert sf.json(f"history {first}")[0]["changes"] == [
        {"field": "description", "old": "Reopened: It broke", "new": "Rewritten"}
    ]


def test_a_failed_create_leaves_nothing(sf):
    sf.fails(3, "task create One -d Text --after el-zzzzzzzz")
    assert sf.json("stats")["elementsByType"] == {"entity": 1}


def test_deferring_and_the_backlog(sf):
    id, later = sf.id("task create One"), sf.id("task create Later --backlog")
    for flags, status in (("", "deferred"), ("--until 'in 3 days'", "open")):
        assert sf.json(f"defer {id} {flags}")["status"] == status
        assert sf.ids("ready") == []
        sf(f"undefer {id}")
        assert sf.ids("ready") == [id]
    assert sf.json(f"defer {later} --until tomorrow")["status"] == "backlog"
    sf(f"undefer {later}")
    assert sf.ids("backlog") == [later]
    sf(f"task activate {later}")
    assert sf.ids("ready") == [later, id]


def test_update_changes_only_what_is_named(sf):
    task = sf.json("""task create One --tag a --tag b -a operator --metadata '{"x":1,"y":2}'""")
    id = task["id"]
    new = sf.json(f"""update {id} --add-tag c --remove-tag a -a '' --metadata '{{"x":null}}'""")
    assert (new["title"], new["tags"], new["metadata"]) == ("One", ["b", "c"], {"y": 2})
    assert "assignee" not in new
    sf.fails(1, f"update {id} --title Stale --expected-updated-at {task['updatedAt']}")
    sf.fails(4, f"update {id} --status blocked")
    sf.fails(1, "update el-0000 --priority 1")
    assert sf.json(f"update {id} --status 'In Progress'")["status"] == "in_progress"


def test_a_plan_holds_its_tasks_until_activated_and_completes_when_all_are_closed(sf):
    plan = sf.id("plan create Rollout")
    one, two = sf.id("task create One --plan rollout"), sf.id("task create Two --backlog")
    sf(f"plan add-task Rollout {two}")
    sf.fails(1, f"dependency add {two} {sf.id('plan create Other')} --type parent-child")
    assert sf.ids("ready") == []
    sf("plan activate Rollout")
    assert sf.ids("ready") == [one]
    sf(f"close {one}")
    assert sf.json(f"show {plan}")["progress"]["completionPercentage"] == 50
    assert "1 of 2 done" in sf("plan list") and two in sf("plan show Rollout")
    assert sf.ids("plan auto-complete") == []
    assert "1 unfinished" in sf.fails(4, "plan complete Rollout")
    sf(f"close {two}")
    assert sf.ids("plan auto-complete") == sf.ids("plan list --status completed") == [plan]


@pytest.mark.parametrize(
    "line",
    [
        "plan cancel {plan}",
        "update {plan} --status cancelled",
        "delete {plan} --force",
        "plan remove-task {plan} {task}",
        "dependency remove {task} {plan} --type parent-child",
    ],
)
def test_dropping_a_draft_starts_none_of_its_tasks(sf, line):
    plan = sf.id("plan create Draft")
    task = sf.id("task create One --plan Draft")
    sf(line.format(plan=plan, task=task))
    assert (sf.ids("ready"), sf.ids("backlog")) == ([], [task])


def test_gates(sf):
    sf("entity register ana --type human")
    one, two = sf.id("task create One"), sf.id("task create Two")
    approval = {"gateType": "approval", "requiredApprovers": ["ana"]}
    sf(f"dependency add {one} el-0000 -t awaits -m", json.dumps(approval))
    sf(f"dependency add {two} el-0000 -t awaits -m", json.dumps({"gateType": "webhook"}))
    sf.fails(5, f"dependency approve {one} el-0000")
    assert sf.ids("ready") == []
    assert "1 of 1" in sf(f"dependency approve {one} el-0000 --actor ana")
    sf(f"dependency satisfy {two} el-0000")
    assert sf.ids("ready") == [two, one]


def test_teams_and_managers(sf):
    ana, bo = sf.id("entity register ana -t human"), sf.id("entity register bo -t human")
    sf.fails(1, "entity register Ana")
    sf.fails(1, f"update {bo} --title ana")
    sf("entity set-manager bo ana")
    assert "ana -> bo -> ana" in sf.fails(1, "entity set-manager ana bo")
    assert (sf.ids("entity chain bo"), sf.ids("entity reports ana")) == ([ana], [bo])
    sf("team create Backend -m ana")
    task = sf.id("task create One --assignee backend")
    assert (sf.ids("ready -a ana"), sf.ids("ready -a bo")) == ([task], [])
    sf("team add Backend bo")
    sf("team remove Backend ana")
    assert sf.ids("team members Backend") == [bo]


def test_documents_versions_libraries_and_the_index(sf):
    task = sf.id("task create One -d 'Uses C++ tokens'")
    doc = sf.id("document create Spec --content 'Tokens last an hour'")
    sf("document update Spec --content 'Tokens last a day'")
    sf.fails(1, "document update Spec --content Stale --expected-version 1")
    assert sf.json("document rollback Spec 1")["version"] == 3
    assert sf("document show Spec") == "Tokens last an hour\n"
    assert sf("document show Spec --docVersion 2") == "Tokens last a day\n"
    assert [each["version"] for each in sf.json("document history Spec")] == [3, 2, 1]
    assert (sf.ids("document list"), sf.ids("search C++")) == ([doc], [task])
    sf("docs add Spec")
    sf("docs add Spec")
    assert sf("docs dir").count(doc) == 1
    top = sf.id("library create All")
    sf("library nest Documentation All")
    sf.fails(1, "library nest All Documentation")
    assert sf.ids("library roots") == [top]
    assert doc in sf.ids("library docs All --deep")
    assert sf.ids("document search hour") == [doc]
    sf("document archive Spec")
    assert sf.ids("document search hour") == []
    sf.fails(1, f"delete {sf.json(f'show {task}')['descriptionRef']}")


def test_sync_export_import_and_purge(sf, repo, tmp_path):
    id = sf.id("task create One -d hunter2")
    assert "sf sync" in sf("sync status")
    sf("sync")
    assert id in git(repo, "show", "HEAD:.stoneforge/sync/elements.jsonl")
    sf("export --output", str(tmp_path / "out"))
    sf.fails(4, f"purge {id[:7]}")
    sf(f"purge {id}")
    sf.run("import --input", str(tmp_path / "out"))
    assert "hunter2" not in (repo / ".stoneforge/sync/elements.jsonl").read_text()
    assert sf.ids("task list") == []


def test_a_teammates_key_is_checked_and_registered(sf):
    key = sf.json("identity keygen")["publicKey"]
    id = sf.id("entity register teammate")
    assert "base64" in sf.fails(1, "identity set-key teammate not-a-key")
    assert sf("identity set-key teammate", key) == "Set the key of teammate.\n"
    assert sf.json(f"show {id}")["publicKey"] == key


def test_keys_sign_and_verify(sf):
    key = sf.json("identity keygen")
    assert sf.json("whoami")["publicKey"] == key["publicKey"]
    signed = sf.json("identity sign hello")
    flags = f"--signature {signed['signature']} --signed-at {signed['signedAt']}"
    assert sf(f"identity verify hello {flags}") == "Signed by operator.\n"
    assert sf.run(f"identity verify hullo {flags}").code == 1
    assert sf("identity mode cryptographic") == "cryptographic\n"
    sf("identity endorse")
    assert sf.json("task create Signed")["createdBy"] == "el-0000"


@pytest.mark.skipif(not UPSTREAM.exists(), reason="needs the workspace recorded from upstream")
def test_upstreams_workspace_gives_upstreams_answers(bare, repo):
    shutil.copytree(UPSTREAM / ".stoneforge", repo / ".stoneforge", copy_function=shutil.copyfile)
    for folder in (repo / ".stoneforge", repo / ".stoneforge/sync"):
        folder.chmod(0o755)

    def both(name, line, *keys):
        theirs = json.loads((UPSTREAM / f"expected/{name}.json").read_text())["data"]
        if not keys:
            return bare.json(line), theirs
        return ([[each[k] for k in keys] for each in data] for data in (bare.json(line), theirs))

    for name, line, *keys in [
        ("ready", "task ready", "id", "effectivePriority"),
        ("blocked", "task blocked", "id", "blockedBy"),
        ("backlog", "task backlog", "id"),
        ("inbox", "inbox el-18n", "messageId", "sourceType", "content", "status"),
        ("message-thread", "message thread el-4kq", "id", "content", "threadId"),
    ]:
        ours, theirs = both(name, line, *keys)
        assert ours == theirs, name
    ours, theirs = both("plan-show", "plan show el-5qnl")
    assert (ours["plan"], ours["progress"]) == (theirs["plan"], theirs["progress"])
    ours, theirs = both("show-task", "show el-1yx")
    assert ours.items() >= theirs.items()
    for id in bare.ids("list --deleted"):
        assert id in bare(f"show {id} --events")
    assert "Run tests" in bare(f"workflow show {bare.id('workflow create deploy --var env=x')}")


@pytest.mark.skipif(not UPSTREAM.exists(), reason="needs the commands recorded from upstream")
def test_upstreams_store_command_lines_parse(bare):
    for line in (UPSTREAM / "commands.txt").read_text().splitlines():
        if "$'" not in line and line.split()[1] not in ("agent", "pool"):
            done = bare.run("", *shlex.split(line)[1:])
            assert done.code != 2 and "Internal error" not in done.err, (line, done.err)


def test_the_prompt_needs_no_agent_to_be_named(sf):
    id = sf.id("task create Parse -d 'Mind the quotes.'")
    assert "Mind the quotes." in sf(f"task prompt {id}")
    sf("agent register builder --role worker")
    sf(f"task assign {id} builder")
    assert f"Worker ID: {sf.json(f'show {id}')['assignee']}" in sf(f"task prompt {id}")


def test_show_words_what_the_loop_keeps_in_metadata(sf):
    kept = {"clone": "x1", "targetBranch": "trunk", "handoffHistory": [{"message": "Halfway"}]}
    id = sf.id("task create Parse --metadata", json.dumps({"orchestrator": kept, "ticket": 7}))
    shown = [line.split() for line in sf(f"show {id}").splitlines()]
    assert ["target", "trunk"] in shown and ["metadata", '{"ticket":7}'] in shown
    assert ["handoffs", "Halfway"] in shown
    assert sf.json(f"show {id}")["metadata"]["orchestrator"]["clone"] == "x1"
