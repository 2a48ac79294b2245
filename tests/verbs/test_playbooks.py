import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stoneforge.core.elements import Playbook, PlaybookStep
from stoneforge.quarry.playbooks import rules
from stoneforge.quarry.playbooks.text import read_playbook_text
from tests.support.repos import write_files

RELEASE = """\
name: release
title: Release {{version}}
variables:
  - name: version
    default: "1.10"
  - name: review
    type: boolean
    default: false
  - name: hosts
    type: number
    enum: [1, 2]
steps:
  - id: build
    title: Build café {{version}}
    description: For {{hosts}} hosts.
    task_type: chore
  - id: "no"
    title: Review
    depends_on: [build]
    condition: "{{review}}"
  - id: ship
    title: Ship
    depends_on: ["no"]
"""


@pytest.fixture
def shelve(sf, repo):
    return lambda **files: write_files(
        repo / ".stoneforge/playbooks", {f"{k}.playbook.yaml": v for k, v in files.items()}
    )


def ready_titles(sf):
    return [task["title"] for task in sf.json("ready")]


def test_a_workflow_gets_tasks_and_edges_and_follows_them(sf, shelve):
    shelve(release=RELEASE)
    workflow = sf.json("workflow create release --var hosts=2")
    assert workflow["title"] == "Release 1.10"
    build, ship = sf.ids(f"workflow tasks {workflow['id']}")
    assert ready_titles(sf) == ["Build café 1.10"]
    assert sf(f"task describe {build}") == "For 2 hosts.\n"
    for task, status in ((build, "running"), (ship, "completed")):
        sf(f"close {task}")
        assert sf.json(f"show {workflow['id']}")["status"] == status


@pytest.mark.parametrize(
    ("pair", "says"),
    [("verison=2", "version?"), ("hosts=3", "one of 1, 2"), ("review=si", "true or"), ("x", "=")],
)
def test_bad_variables_make_nothing(sf, shelve, pair, says):
    shelve(release=RELEASE)
    assert says in sf.fails(4, f"workflow create release --var {pair}")
    assert sf.ids("workflow list") == []


def test_extends_replaces_in_place_and_refuses_a_circle(sf, shelve):
    child = "name: quick\ntitle: Quick\nextends: release\nsteps: [{id: build, title: Skim}]"
    shelve(release=RELEASE, quick=child, a="{name: a, title: A, extends: [b]}")
    shelve(b="{name: b, title: B, extends: [a]}")
    assert sf.json("playbook validate quick --var review=YES")["steps"] == [
        "Skim",
        "Review",
        "Ship",
    ]
    assert "a -> b -> a" in sf.fails(1, "playbook show a")
    assert sf.run("doctor").code == 1


def test_a_function_step_runs_nothing_and_holds_what_follows(sf, shelve, repo):
    step = "{id: run, title: Run, step_type: function, runtime: shell, command: 'touch {{f}}'}"
    after = "{id: after, title: After, depends_on: run}"
    shelve(job=f"name: job\ntitle: Job\nvariables: [{{name: f}}]\nsteps: [{step}, {after}]")
    id = sf.id("workflow create job --var 'f=a; b'")
    [kept] = sf.json(f"workflow show {id}")["functionSteps"]
    assert (kept["command"], kept["status"]) == ("touch {{f}}", "pending")
    sf(f"workflow finish-step {id} run --status failed")
    assert ready_titles(sf) == []
    sf(f"workflow finish-step {id} run")
    assert ready_titles(sf) == ["After"]


def test_stored_playbooks_and_ephemeral_workflows(sf):
    sf("playbook create fix -t 'Fix {{x}}' -s 'a:Fix: 🚀 {{x}}' -s b:Test:a --variable x:string")
    assert "--var x=" in sf.fails(4, "workflow create fix")
    id = sf.id("workflow create fix --var x={{x}} --ephemeral")
    assert ready_titles(sf) == []
    assert [t["title"] for t in sf.json(f"workflow tasks {id} --ready")] == ["Fix: 🚀 {{x}}"]
    sf(f"workflow cancel {id}")
    assert sf.ids("workflow gc") == []
    assert sf.ids("workflow gc --age 0") == [id]
    assert sf.ids("list tasks") == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\r\n"),
        ("name: release", "\ufeffName: release"),
        ("depends_on", "dependsOn"),
        ("[build]", "build"),
        ('"no"', "no"),
        ('"1.10"', "1.10"),
        ("chore", "Chore"),
        ("default: false", "default: OFF"),
    ],
)
def test_a_playbook_reads_the_same_however_it_is_typed(old, new):
    clean, _ = read_playbook_text(RELEASE)
    assert clean and read_playbook_text(RELEASE.replace(old, new))[0] == clean


@pytest.mark.parametrize(
    ("old", "new", "line", "says"),
    [
        ('"{{review}}"', "{{review}}", 20, "put it in quotes"),
        ('"{{review}}"', '"{{review}} > 1"', 20, "must be {{name}}"),
        ('"{{review}}"', '"{{reveiw}}"', 20, "did you mean review?"),
        ("[build]", "[biuld]", 19, "did you mean build?"),
        ("[build]", "[ship]", 12, "wait for each other"),
        ("id: ship", "id: build", 21, "two steps named build"),
        ("default: false", "default: perhaps", 8, "true or false"),
        ("    title: Ship\n", "", 21, "title is missing"),
        ("task_type: chore", "command: make", 13, "step_type: function"),
    ],
)
def test_a_fault_is_named_with_its_line(old, new, line, says):
    playbook, reading = read_playbook_text(RELEASE.replace(old, new))
    [problem] = reading.problems
    assert playbook is None and problem.line == line and says in problem.message


@pytest.mark.parametrize(
    ("condition", "value", "expected"),
    [
        *[("{{v}}", each, False) for each in (None, "", "No", "OFF", 0, False)],
        ("!{{ v }}", None, True),
        ("{{v}} == 'a b'", "a b", True),
        ("{{v}} == 1.1", "1.10", False),
        ("{{v}} == 1.10", 1.1, True),
        ("{{v}} == True", True, True),
        ("{{v}} != prod", None, True),
    ],
)
def test_conditions(condition, value, expected):
    assert rules.holds(condition, {} if value is None else {"v": value}) is expected


@settings(max_examples=150)
@given(st.integers(0, len(RELEASE)), st.integers(0, 9), st.text("\n :-[]{}&*!'\"#,a", max_size=4))
def test_any_damage_gives_a_playbook_or_a_problem(at, cut, inserted):
    playbook, reading = read_playbook_text(RELEASE[:at] + inserted + RELEASE[at + cut :])
    assert (playbook is None) == any(each.severity == "error" for each in reading.problems)


@given(st.lists(st.tuples(st.booleans(), st.sets(st.integers(0, 6))), max_size=7))
def test_dropping_steps_keeps_the_order_of_the_rest(shape):
    steps = [
        PlaybookStep(
            id=str(n),
            title="T",
            depends_on=tuple(str(each) for each in after if each < n),
            condition=None if kept else "{{unset}}",
        )
        for n, (kept, after) in enumerate(shape)
    ]

    def earlier(steps):
        found = {}
        for step in steps:
            found[step.id] = {id for each in step.depends_on for id in (each, *found[each])}
        return found

    chosen = earlier(rules.chosen_steps(Playbook(name="p", title="P", steps=tuple(steps)), {}))
    kept = {step.id for step in steps if not step.condition}
    assert chosen == {id: before & kept for id, before in earlier(steps).items() if id in kept}
