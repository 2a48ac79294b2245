"""The leader's service that runs function steps: one at a time in each workflow."""

import asyncio
import time

from msgspec.structs import replace

from stoneforge.core.elements import Task, Workflow, WorkflowStatus
from stoneforge.core.errors import StoneforgeError
from stoneforge.quarry import workflows
from stoneforge.smithy.api import Smithy
from stoneforge.smithy.assignments import orchestration
from stoneforge.smithy.processes import ShellRequest, end_tree, new_marker, run_shell, to_completion
from stoneforge.smithy.workflows import scripts
from stoneforge.smithy.workflows.runs import Underway, WorkflowRun, underway
from stoneforge.smithy.worktrees.repository import git_for, landed_as

AT_ONCE = 4
LONGEST_SECONDS = 600
_INTERRUPTED = "was interrupted, and may have done a part of its work"


async def serve(smithy: Smithy) -> None:
    running: dict[str, asyncio.Task[None]] = {}
    with smithy.subscribe() as changed:
        try:
            while True:
                changed.clear()
                for id in [id for id, work in running.items() if work.done()]:
                    if not (work := running.pop(id)).cancelled():
                        work.result()
                due = {each.workflow.id: each for each in await underway(smithy)}
                for id in running.keys() - due.keys():
                    running[id].cancel()  # The workflow was cancelled or deleted.
                for id in [id for id in due if id not in running][: AT_ONCE - len(running)]:
                    running[id] = asyncio.create_task(_carry_out(smithy, due[id]))
                    running[id].add_done_callback(lambda _: smithy.wake())
                await changed.wait()
        finally:
            for work in running.values():
                work.cancel()
            await to_completion(asyncio.gather(*running.values(), return_exceptions=True))


async def _carry_out(smithy: Smithy, due: Underway) -> None:
    """A step that was cut short is never run again unasked: it may be a deployment."""
    fault: str | None = _INTERRUPTED
    output = ""
    try:
        if due.run.step:
            await end_tree(due.run.marker)
        else:
            run = replace(due.run, step=due.step.id, marker=new_marker(), since=time.time())
            await smithy.records.put(run)
            fault, output = await _run(smithy, due, run)
    finally:
        await to_completion(_record(smithy, due, fault, output))


async def _run(smithy: Smithy, due: Underway, run: WorkflowRun) -> tuple[str | None, str]:
    """What went wrong, if anything, and the output."""
    root, seconds = str(smithy.workspace.root), min(due.step.timeout / 1000, LONGEST_SECONDS)
    try:
        command, stdin = scripts.program(due.step, run.variables)
        if not run.anywhere and (absent := await _not_checked_out(smithy, due.workflow)):
            return "did not start", (
                f"Your checkout does not hold the change of {absent.id}. Check out or pull "
                f"{orchestration(absent).target_branch}; or resume with --force."
            )
    except StoneforgeError as error:
        return "did not start", str(error)
    env = {"STONEFORGE_ROOT": root, "SF_WORKFLOW_ID": run.id, "SF_STEP_ID": due.step.id}
    result = await run_shell(
        ShellRequest(
            command=command,
            stdin=stdin,
            cwd=root,
            env=scripts.environment(run.variables) | env,
            timeout=seconds,
            marker=run.marker,
        )
    )
    if result.timed_out:
        return f"was stopped after {seconds:g} s", result.output
    return None if result.ok else f"exited with {result.exit_code}", result.output


async def _not_checked_out(smithy: Smithy, workflow: Workflow) -> Task | None:
    """A step that builds or ships must see what the tasks before it landed."""
    for task in await smithy.quarry.list(
        Task, parent=workflow.id, status="closed", include_ephemeral=True
    ):
        if commit := orchestration(task).merge_commit_hash:
            git = git_for(smithy.workspace)
            if not (await git.contains("HEAD", commit) or await landed_as(git, "HEAD", task.id)):
                return task
    return None


async def _record(smithy: Smithy, due: Underway, fault: str | None, output: str) -> None:
    id, step = due.workflow.id, due.step.id
    # The output first, so that nobody sees the failure without it.
    await smithy.records.change(WorkflowRun, id, lambda run: replace(run, output=output.strip()))
    async with smithy.quarry.write() as batch:
        workflow = await smithy.quarry.find(id, Workflow)
        ready = await workflows.ready_steps(smithy.quarry, workflow) if workflow else []
        if step in (each.id for each in ready):
            await workflows.finish_step(smithy.quarry, id, step, "failed" if fault else "completed")
            if fault:
                reason = f"Step {step} {fault}"
                await batch.update(id, status=WorkflowStatus.FAILED, failure_reason=reason)
    await smithy.records.change(
        WorkflowRun, id, lambda run: replace(run, step=None, anywhere=False)
    )
