import random

import pytest

from stoneforge.core import timestamps
from stoneforge.core.edges import EdgeType
from stoneforge.core.elements import Plan, Task, Workflow
from stoneforge.core.errors import StoneforgeError
from stoneforge.storage import derived
from tests.store.workspaces import add, contents, titles
from tests.support.waiting import until


async def chain(api, length):
    tasks = []
    async with api.write():
        for n in range(length):
            tasks.append(await add(api, f"T{n}", blocked_by=[task.id for task in tasks[-1:]]))
    return tasks


async def test_only_the_three_blocking_types_block(api):
    target = await add(api, "Target")
    for kind in EdgeType:
        gate = {"gateType": "webhook"} if kind == "awaits" else None
        await api.dependencies.add((await add(api, kind)).id, target.id, kind, gate)
    assert len(EdgeType) == 14
    assert set(titles(await api.blocked())) == {"blocks", "parent-child", "awaits"}


async def test_relates_to_is_one_edge_from_either_end(api):
    a, b = await add(api), await add(api)
    await api.dependencies.add(a.id, b.id, "relates-to")
    with pytest.raises(StoneforgeError, match="already"):
        await api.dependencies.add(b.id, a.id, "relates-to")
    assert await api.dependencies.of(a.id) == await api.dependencies.of(b.id) != []
    await api.dependencies.remove(b.id, a.id, "Relates_To")
    assert await api.dependencies.of(a.id) == []


async def test_a_cycle_is_refused_at_any_depth_and_reported_with_its_path(api):
    tasks = await chain(api, 130)
    first, last = tasks[0].id, tasks[-1].id
    with pytest.raises(StoneforgeError, match=f"cycle: {first} -> {last} -> "):
        await api.dependencies.add(first, last, "parent-child")
    shallow = await api.dependencies.detect_cycle(first, last)
    assert (shallow.has_cycle, shallow.depth_limit_reached, shallow.nodes_visited) == (
        False,
        True,
        101,
    )
    deep = await api.dependencies.detect_cycle(first, last, max_depth=200)
    assert deep.cycle_path == [first, *(task.id for task in reversed(tasks))]
    assert (deep.nodes_visited, deep.depth_limit_reached) == (130, False)


async def test_why_blocked_goes_down_to_the_root_causes(api):
    root, middle = await chain(api, 2)
    plan = await api.create(Plan(title="Phase two", status="active"))
    await api.dependencies.add(plan.id, middle.id)
    task = await add(api, parent=plan.id)
    causes = await api.dependencies.why_blocked(task.id)
    assert [(c.blocker, c.depth, c.root) for c in causes] == [
        (plan.id, 0, False),
        (middle.id, 1, False),
        (root.id, 2, True),
    ]
    assert (await api.blocked(ids=[task.id])).items[0].blocked_by == plan.id
    assert await api.dependencies.why_blocked(root.id) == []


async def test_a_tree_shows_both_directions_and_says_where_it_stops(api):
    tasks = await chain(api, 5)
    tree = await api.dependencies.tree(tasks[1].id, depth=2)
    assert (tree.dependency_depth, tree.dependent_depth, tree.node_count) == (1, 2, 4)
    end = tree.root.dependents[0].dependents[0]
    assert (end.element, end.truncated) == (tasks[3], True)


async def test_timers_and_schedules_fire_without_a_write(api):
    gated, anchor = await add(api, "Gated"), await add(api, "Anchor", status="backlog")
    timer = {"gateType": "Timer", "waitUntil": "2099-01-01 00:00 UTC"}
    await api.dependencies.add(gated.id, anchor.id, "awaits", timer)
    later = await add(api, "Later", scheduled_for="2098-01-01T00:00:00Z")
    assert (titles(await api.ready()), await api.next_wake()) == ([], "2098-01-01T00:00:00.000Z")
    soon = timestamps.after(timestamps.now(), 200)
    async with api.write() as batch:
        await batch.update(later, scheduled_for=soon)
        await batch.update_edge(gated.id, anchor.id, "awaits", timer | {"waitUntil": soon})

    async def both_ready():
        return (await api.ready()).total == 2

    await until(both_ready)
    assert await api.next_wake() is None


async def test_approval_and_external_gates_open_only_as_agreed(api):
    task, ci, team = [await add(api, status=status) for status in ("open", "backlog", "backlog")]
    gates = api.dependencies
    approval = {"gateType": "approval", "requiredApprovers": ["a", "b", "c"], "approvalCount": 2}
    await gates.add(task.id, team.id, "awaits", approval)
    external = {"gateType": "external", "externalSystem": "ci", "externalId": "7"}
    await gates.add(task.id, ci.id, "awaits", external)
    assert (await gates.satisfy(task.id, ci.id, "bot")).metadata["satisfiedBy"] == "bot"
    with pytest.raises(StoneforgeError, match="Only a, b, c"):
        await gates.approve(task.id, team.id, "z")
    with pytest.raises(StoneforgeError, match="approvers"):
        await gates.satisfy(task.id, team.id)
    for actor in "aa":
        await gates.approve(task.id, team.id, actor)
    assert "(1 of 2) from b, c" in (await gates.why_blocked(task.id))[0].reason
    await gates.approve(task.id, team.id, "c")
    assert (await api.ready()).total == 1
    await gates.revoke_approval(task.id, team.id, "a")
    assert (await api.ready()).total == 0


async def test_priority_is_lent_down_a_chain_until_the_lender_closes(api):
    tasks = await chain(api, 15)
    await add(api, "Other", priority=2)
    urgent = await api.update(tasks[-1], priority=1)
    assert [(t.title, t.effective_priority) for t in await api.ready()] == [("T0", 1), ("Other", 2)]
    assert (await api.priority.effective(tasks[0].id)).dependent_influencers == [urgent.id]
    assert (await api.priority.aggregate_complexity(tasks[2].id)).aggregate_complexity == 9
    await api.update(urgent, status="closed")
    assert [(t.title, t.effective_priority) for t in await api.ready()] == [("Other", 2), ("T0", 3)]


async def test_a_draft_plan_and_an_ephemeral_workflow_keep_their_tasks_back(api):
    plan = await api.create(Plan(title="Plan"))
    workflow = await api.create(Workflow(title="Flow", ephemeral=True))
    await add(api, "Planned", parent=plan.id)
    await add(api, "Passing", parent=workflow.id)
    assert titles(await api.ready()) == titles(await api.blocked()) == []
    assert titles(await api.ready(include_ephemeral=True)) == ["Passing"]
    await api.update(plan, status="active")
    assert titles(await api.ready()) == ["Planned"]


async def worked_out_by_hand(api):
    """Ready tasks and their effective priorities, straight from the rules."""
    live = {element.id: element for element in await api.list() if hasattr(element, "status")}
    live = {id: e for id, e in live.items() if e.status not in ("closed", "completed")}
    edges = await api.query("SELECT blocked, type, blocker FROM edges")

    def held(id):
        return any(
            kind == "awaits"
            or (
                blocker in live
                and (
                    kind == "blocks"
                    or live[blocker].type == "task"
                    or live[blocker].status == "draft"
                    or held(blocker)
                )
            )
            for blocked, kind, blocker in edges
            if blocked == id
        )

    tasks = {id: e for id, e in live.items() if e.type == "task"}

    def priority(id):
        waiting = [a for a, kind, b in edges if (kind, b) == ("blocks", id) and a in tasks]
        return min([tasks[id].priority, *map(priority, waiting)])

    return {id: priority(id) for id, t in tasks.items() if t.status == "open" and not held(id)}


@pytest.mark.parametrize("seed", range(6))
async def test_the_incremental_cache_always_equals_a_rebuild(api, seed, monkeypatch):
    rng = random.Random(seed)
    tasks = [(await add(api, priority=rng.randint(1, 5))).id for _ in range(9)]
    plans = [(await api.create(Plan(title="Plan"))).id for _ in range(3)]

    async def edit(batch):
        one, other = rng.sample(tasks + plans, 2)
        edges = await api.query("SELECT blocked, blocker, type FROM edges ORDER BY created_at")
        match rng.choices(range(7), [8, 3, 4, 4, 4, 0.3, 0.5])[0]:
            case 0:
                await batch.add_edge(one, other)
            case 1:
                await batch.add_edge(one, rng.choice([*plans, other]), "parent-child")
            case 2 if edges:
                await batch.remove_edge(*rng.choice(edges))
            case 3:
                await batch.update(rng.choice(tasks), priority=rng.randint(1, 5))
            case 4:
                statuses = ["open", "closed", "backlog"] if one in tasks else ["draft", "completed"]
                await batch.update(one, status=rng.choice(statuses), force=True)
            case 5:
                await batch.delete(one)
            case 6:
                await batch.add_edge(one, other, "awaits", {"gateType": "webhook"})

    refused = 0
    for step in range(48):
        async with api.write() as batch:
            for _ in range(rng.randint(1, 3)):
                try:
                    await edit(batch)
                except StoneforgeError:
                    refused += 1
        ready = {task.id: task.effective_priority for task in await api.ready()}
        assert ready == await worked_out_by_hand(api)
        if step % 8 == 7:
            incremental = await contents(api)
            with monkeypatch.context() as patch:
                patch.setattr(derived, "_EVERYTHING", 0)
                await api.rebuild()
            assert await contents(api) == incremental
    assert refused < 50 and (await api.list(Task)).total > 3
