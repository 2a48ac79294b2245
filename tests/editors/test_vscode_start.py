"""How the extension starts: in Restricted Mode, without `sf`, and on 10,000 tasks."""

import subprocess
import sys
from pathlib import Path

import pytest
from playwright.async_api import expect

from stoneforge.quarry.setup import initialize
from tests.agents.harness import model  # noqa: F401
from tests.editors.vscode import installed_extension, vscode  # noqa: F401

GENERATOR = Path(__file__).parents[1] / "bench/gen_workspace.py"


@pytest.mark.timeout(600)
async def test_it_waits_for_trust_and_for_sf_then_pages_a_large_store(vscode, repo, tmp_path):  # noqa: F811
    subprocess.run([sys.executable, GENERATOR, repo, "10000"], check=True)
    await initialize(repo)
    program = tmp_path / "sf"

    async with vscode(repo, trusted=False, settings={"stoneforge.path": str(program)}) as code:
        await code.open_sidebar()
        await expect(code.view("Needs You")).to_contain_text("stays off in Restricted Mode")
        await code.page.get_by_role("button", name="Manage Workspace Trust").click()
        await code.page.get_by_role("button", name="Trust", exact=True).click()
        await expect(code.view("Needs You")).to_contain_text("uv tool install .")
        await (
            code.page.locator(".monaco-modal-editor-block")
            .get_by_role("button", name="Close")
            .first.click()
        )
        assert not code.language_servers()

        program.symlink_to(Path(sys.executable).with_name("sf"))
        await code.page.get_by_role("button", name="Look Again").click()
        await expect(code.status_bar).to_contain_text("Not trusted")
        await code.command("Get Started")
        await expect(code.editor).to_contain_text("From a goal to a tested change")
        await code.command("Open Dashboard")
        board = await code.panel("Dashboard")
        await expect(board.locator(".total")).to_have_count(6)
        totals = await board.locator(".total").all_inner_texts()
        assert sum(int(each.replace(",", "")) for each in totals) == 10_000
        ready = board.get_by_label("Ready")
        await expect(ready.locator(".card")).to_have_count(25)
        await ready.get_by_role("button", name="more").click()
        await expect(ready.locator(".card")).to_have_count(75)
        id = await ready.locator(".card").last.get_attribute("data-id")
        title = await ready.locator(".card .title").last.inner_text()

        await board.get_by_role("button", name="Dependencies").click()
        await expect(board.locator(".node")).to_have_count(40)
        await expect(board.locator(".node.critical").first).to_be_visible()

        await code.command("Group Tasks by Plan")
        await expect(code.row("Tasks", "Plan 400")).to_contain_text("done")
        await code.command("Filter Tasks")
        await code.answer("Filter Tasks", id)
        await expect(code.view("Tasks").get_by_role("treeitem")).to_have_count(2)
        await expect(code.row("Tasks", title)).to_be_visible()

        await code.command("Go to Task")
        await code.answer("Go to Task", id)
        await expect(code.line(title).first).to_be_visible()
        await expect(code.tab(id)).to_be_visible()
