"""The verbs that take something back out, each seen in the list that showed it."""

import hashlib


def test_documents_and_libraries(sf):
    library, doc = sf.id("library create Notes"), sf.id("document create --content Words")
    sf(f"library add Notes {doc}")
    assert sf.json("library stats Notes")["documentCount"] == 1
    sf(f"library remove Notes {doc}")
    assert sf.json("library stats Notes")["documentCount"] == 0
    assert sf.ids("library list") == [library]
    sf("library delete Notes")
    assert sf.ids("library list") == []

    sf(f"document archive {doc}")
    assert sf.ids("document list") == []
    sf(f"document unarchive {doc}")
    assert sf.ids("document list") == [doc]
    sf(f"document delete {doc}")
    assert sf.ids("document list --all") == []


def test_people_teams_and_channels(sf):
    lead, helper = sf.id("entity register lead"), sf.id("entity register helper")
    assert {lead, helper} < set(sf.ids("entity list"))
    sf("entity set-manager helper lead")
    sf("entity clear-manager helper")
    assert not sf.json(f"show {helper}").get("reportsTo")

    team = sf.id("team create Core --member helper")
    assert (sf.ids("team list --member helper"), sf.ids("team list --member lead")) == ([team], [])
    sf("team delete Core --force")
    assert sf.ids("team list") == []

    channel = sf.id("channel create talk --member lead --member helper")
    sf("channel remove talk helper")
    assert helper not in sf.json(f"show {channel}")["members"]

    sf("message send Hello --to lead")
    assert len(sf.ids("inbox list lead")) == 1
    sf("inbox archive-all lead")
    assert sf.ids("inbox list lead") == []


def test_a_deferred_task_comes_back(sf):
    task = sf.id("task create Later")
    sf(f"task defer {task} --until 2999-01-01")
    assert sf.ids("task ready") == []
    sf(f"task undefer {task}")
    assert sf.ids("task ready") == [task]


def test_pools(sf):
    pool = sf.id("pool create small --size 2")
    sf("pool update small --size 1")
    assert (sf.ids("pool list"), sf.json("pool show small")["config"]["maxSize"]) == ([pool], 1)
    sf("pool delete small")
    assert sf.ids("pool list") == []


def test_a_durable_workflow_is_deleted_only_by_force(sf):
    sf("playbook create --name pair --title Pair --step one:One --step two:Two:one")
    assert "pair" in sf("playbook list")
    workflow = sf.id("workflow create pair --ephemeral")
    assert sf.json(f"workflow progress {workflow}")["totalTasks"] == 2
    sf(f"workflow promote {workflow}")
    assert "--force" in sf.run(f"workflow delete {workflow}").err
    sf(f"workflow delete {workflow} --force")
    assert sf.ids("task list") == []


def test_identity(sf):
    assert "operator" in sf("identity whoami")
    assert hashlib.sha256("café".encode()).hexdigest() in sf("identity hash café")
