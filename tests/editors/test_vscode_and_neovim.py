"""VS Code and Neovim on one workspace, each with a server of its own, and a scripted agent."""

import pytest
from playwright.async_api import expect

from tests.agents.harness import model  # noqa: F401
from tests.editors.neovim import neovim
from tests.editors.vscode import installed_extension, vscode  # noqa: F401
from tests.support.team import open_team

HOSTILE = "Paint <i>it</i> [red](command:workbench.action.quit) $(zap)"
PAINTING = """
if [ "$LAUNCH" = 1 ]; then
    echo "Mixing the paint"; gate mixed; echo "Mixed it"
    sf message send "The brush is worn" --to operator
    sf task ask "Gloss or matt?"
else
    echo "A red door." > README.md
fi
"""


@pytest.mark.timeout(600)
async def test_an_action_in_one_shows_in_the_other(vscode, repo, tmp_path):  # noqa: F811
    async with open_team(repo, tmp_path / "scratch") as team, vscode(repo) as code:
        await team.configure(merge={"require_approval": True})
        id = await team.add(HOSTILE, PAINTING, accept=False)
        await code.open_sidebar()
        await code.command("Open Dashboard")
        board = await code.panel("Dashboard")
        card = board.locator(".card", has_text=HOSTILE)
        await expect(card).to_be_visible()

        with neovim(repo, "README.md", size=(140, 50)) as nvim:
            nvim.command("Stoneforge new Sweep the yard")
            await expect(code.row("Tasks", "Sweep the yard")).to_be_visible()
            nvim.command("Stoneforge board")
            nvim.see("Ready (2)")

            # With the keyboard alone.
            await card.focus()
            await card.press("ArrowDown")
            await code.page.keyboard.press("Space")
            await code.answer("Sweep the yard", "Close Without Landing")
            await expect(board.get_by_label("Closed")).to_contain_text("Sweep the yard")
            nvim.see("Ready (1)")

            await card.drag_to(board.get_by_label("Working"))
            nvim.see("Working (1)")
            await code.act("Tasks", "Paint", "Show Session", opens="Paint")
            session = await code.panel("Paint")
            await expect(session.locator("main")).to_contain_text("Mixing the paint")
            team.open("mixed")
            await expect(session.get_by_label("Needs you")).to_contain_text("Gloss or matt?")
            nvim.see("Gloss or matt?")

            # The panel, its unsent words and the sidebar outlive VS Code's server.
            await session.get_by_label("Message").fill("Gloss")
            async with code.replacing_server() as server:
                server.kill()
            async with code.replacing_server():
                await code.command("Restart Server")
            await expect(code.status_bar).to_contain_text("1 needs you")
            await expect(session.get_by_label("Needs you")).to_be_visible()
            await expect(session.get_by_label("Message")).to_have_value("Gloss")
            await session.get_by_role("button", name="Send", exact=True).click()
            await expect(session.locator(".rule")).to_have_count(2)
            await expect(session.locator("main")).to_contain_text("Mixed it")
            await team.needs("review")
            assert "Gloss" in team.prompt(id)

            await code.view("Inbox (1)").click()
            await expect(code.row("Inbox", "The brush is worn")).to_contain_text("worker-1")
            await code.row("Inbox", "The brush is worn").click()
            await expect(code.line("worker-1")).to_be_visible()
            await code.editor.get_by_role("button", name="Reply").click()
            await code.answer("Reply", "Buy a new one")
            await expect(code.line("Buy a new one")).to_be_visible()

            await code.row("Needs You", "Review: Paint").click()
            await expect(code.editor.locator(".monaco-diff-editor")).to_be_visible()
            await code.comment("A red door", "Which red?")
            nvim.command(f"Stoneforge review {id}")
            nvim.see("Which red?")
            nvim.command(f"Stoneforge call task.approve {id}")
            await expect(code.row("Review", "Round 1")).to_contain_text("landed")
            await expect(code.editor.get_by_role("button", name="Approve")).to_have_count(0)
            assert (repo / "README.md").read_text() == "A red door.\n"

        # A title is text in a notification too.
        await team.add(HOSTILE)
        toast = code.toasts.filter(has_text="workbench.action.quit").first
        await expect(toast).to_be_visible()
        await expect(toast.locator(".notification-list-item-message a")).to_have_count(0)
