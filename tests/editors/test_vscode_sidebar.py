"""The sidebar on a slow link, and while its rows change under the pointer."""

import pytest
from playwright.async_api import expect

from tests.agents.harness import model  # noqa: F401
from tests.editors.vscode import installed_extension, vscode  # noqa: F401
from tests.support.team import open_team


@pytest.mark.timeout(600)
async def test_a_view_has_its_rows_the_first_time_it_shows(vscode, repo, tmp_path):  # noqa: F811
    async with open_team(repo, tmp_path / "scratch") as team:
        await team.configure(merge={"require_approval": True})
        await team.add("Paint the door", "echo red > door")
        async with team.running():
            await team.needs("review")

        async with vscode(repo, bursts=True) as code:
            await expect(code.status_bar).to_contain_text("1 needs you")
            await code.open_sidebar()
            await expect(code.row("Tasks", "Paint the door")).to_be_visible()
            await expect(code.row("Merge Queue", "Paint the door")).to_be_visible()
            await code.row("Needs You", "Review: Paint the door").click()
            await expect(code.row("Review", "Tests passed")).to_be_visible()


@pytest.mark.timeout(600)
async def test_a_row_that_has_moved_acts_on_no_other_task(vscode, repo, tmp_path):  # noqa: F811
    async with open_team(repo, tmp_path / "scratch") as team, vscode(repo) as code:
        being_read = await team.add("Paint the door", accept=False)
        moving = await team.add("Sweep the yard", accept=False)
        await code.open_sidebar()
        await code.row("Tasks", "Paint the door").click()
        await expect(code.tab(being_read)).to_be_visible()

        await code.row("Tasks", "Sweep the yard").click(button="right")
        close = code.page.get_by_role("menuitem", name="Close Without Landing")
        await expect(close).to_be_visible()
        await team.call("update", id=moving, status="backlog")
        await expect(code.row("Tasks", "Backlog")).to_be_visible()
        await close.hover()
        await code.page.keyboard.press("Enter")

        await expect(code.toasts.filter(has_text="nothing was done")).to_be_visible()
        assert (await team.task(being_read)).status == "open"
        assert (await team.task(moving)).status == "backlog"
