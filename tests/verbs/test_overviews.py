"""The verbs that sum up or list the whole store."""

import random

import pytest

from stoneforge.core.elements import Document, Task
from stoneforge.operations.context import Context
from stoneforge.operations.table import invoke
from stoneforge.quarry.api import Quarry
from stoneforge.quarry.setup import initialize
from stoneforge.storage import derived


def test_the_board_and_the_graph_follow_plans_words_and_dependencies(sf):
    first = sf.id("task create Lexer --tag front")
    second = sf.id(f"task create Parser --blocked-by {first}")
    third = sf.id(f"task create Printer --blocked-by {second}")
    done = sf.id("task create Spike")
    sf(f"task close {done}")
    plan = sf.id("plan create Compiler")
    for id in (first, second, done):
        sf(f"plan add-task {plan} {id}")
    sf(f"plan activate {plan}")

    def board(flags=""):
        columns = sf.json(f"task board {flags}")
        return {c["lane"]: [card["id"] for card in c["items"]] for c in columns if c["total"]}

    assert board() == {"waiting": [second, third], "ready": [first], "closed": [done]}
    assert board(f"--plan {plan}") == {"waiting": [second], "ready": [first], "closed": [done]}
    assert board("--text PRINT") == {"waiting": [third]}
    assert board("--text front") == board(f"--text {first}") == {"ready": [first]}
    assert sf.json("dependency graph")["criticalPath"] == [first, second, third]
    in_plan = sf.json(f"dependency graph --plan {plan}")
    assert (in_plan["criticalPath"], in_plan["total"]) == ([first, second], 3)
    assert sf.json(f"dependency check {first} {third}")["hasCycle"]
    assert sf.ids(f"plan tasks {plan}") == [first, second, done]


def test_elements_of_all_types_are_listed_newest_first(sf):
    made = [sf.id(line) for line in ("task create A", "plan create B", "library create C") * 2]
    assert sf.ids("list --limit 4 --offset 1") == made[::-1][1:5]
    assert sf.ids("list")[:6] == made[::-1]


def test_a_plan_completes_only_when_its_subtasks_have(sf):
    plan, task, subtask = sf.id("plan create P"), sf.id("task create T"), sf.id("task create S")
    sf(f"plan add-task {plan} {task}")
    sf(f"plan activate {plan}")
    sf(f"dependency add {subtask} {task} --type parent-child")
    for id in (task, subtask):
        assert sf.ids("plan auto-complete") == []
        sf(f"task close {id}")
    assert sf.ids("plan auto-complete") == [plan]


@pytest.mark.parametrize("traced", [20_000, 0])
async def test_the_documents_listed_are_those_that_describe_nothing(repo, monkeypatch, traced):
    monkeypatch.setattr(derived, "_EVERYTHING", traced)
    chance, documents, tasks = random.Random(1), [], {}
    await initialize(repo)
    async with Quarry.open(repo) as api:
        for _ in range(60):
            ref = chance.choice([None, *documents])
            match chance.choice(["document", "task", "change", "change"]):
                case "document":
                    documents.append((await api.create(Document(content="Words"))).id)
                case "change" if tasks:
                    tasks[id := chance.choice(list(tasks))] = ref
                    await api.update(id, description_ref=ref)
                case _:
                    tasks[(await api.create(Task(title="T", description_ref=ref))).id] = ref
            listed = await invoke(Context(api), "document.list")
            assert {each.id for each in listed.items} == set(documents) - set(tasks.values())
