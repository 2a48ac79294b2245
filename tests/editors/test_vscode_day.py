"""A working day in VS Code, with no terminal: real Claude Code, and a scripted model."""

import re

import pytest
from playwright.async_api import expect

from tests.agents.driving import require_agent
from tests.agents.harness import model  # noqa: F401
from tests.agents.steps import Call, Say, Shell, Write
from tests.editors.vscode import installed_extension, vscode  # noqa: F401
from tests.support.repos import commit, git

HOSTILE = (
    "I wrote `src/greet.py:2`, and it is **ready**. <img src=x onerror=alert(1)><b>raw</b> "
    "![pixel](http://127.0.0.1:9/pixel.png) [quit](command:workbench.action.quit)"
)


def greeting(word):
    return f'def greet(name):\n    return f"{word}, {{name}}"\n'


def add_to_draft(title):
    def step(request):
        plan = re.search(r"draft plan (el-\w+)", request.text)[1]
        return Call("task_create", title=title, plan=plan)

    return step


@pytest.mark.timeout(600)
async def test_from_set_up_to_landed(vscode, model, repo, home):  # noqa: F811
    require_agent("claude-code")
    commit(repo, {"package.json": '{"scripts": {"test": "python3 src/greet.py"}}'})
    model.script("Welcome our users", add_to_draft("Greet people"), Say("I drafted **one** task."))
    worker = model.script(
        "Greet people warmly",
        Write("src/greet.py", greeting("Hi")),
        Say(HOSTILE),
        Shell(f"touch {home / 'allowed'}", escalate=True),
        Call("task_complete", summary="Added greet"),
        Say("Finished."),
        Shell("sed -i s/Hi/Welcome/ src/greet.py"),
        Call("task_complete", summary="Reworded"),
    )

    async with vscode(repo) as code:
        await code.open_sidebar()
        await code.page.get_by_role("button", name="Set Up Stoneforge").click()
        await expect(code.dialog).to_contain_text("npm test")
        await code.dialog.get_by_role("button", name="review each change").click()
        await expect(code.view("Needs You")).to_contain_text("Nothing needs you")
        assert git(repo, "status", "--porcelain") == ""

        await code.view("Tasks").get_by_role("button", name="Plan a Goal").click()
        await code.answer("Plan a Goal", "Welcome our users")
        director = await code.panel("Director")
        await expect(director.locator("strong")).to_have_text("one")
        await director.get_by_role("button", name="Open the plan").click()

        # The edit is not saved: activating has to apply it first.
        await code.line("Greet people").get_by_text("Greet").click(position={"x": 1, "y": 8})
        for key in ["Home", *["ArrowRight"] * len("- [ ] Greet people")]:
            await code.page.keyboard.press(key)
        await code.page.keyboard.insert_text(" warmly")
        await code.editor.get_by_role("button", name="Activate Plan").click()

        await code.row("Needs You", "Permission: Greet people warmly").click()
        await expect(code.status_bar).to_contain_text("1 needs you")
        await expect(code.page.locator(".activitybar .badge:visible")).to_have_text("1")
        session = await code.panel("Greet people warmly")
        said = session.locator("section > .markdown")
        await expect(said.locator("strong")).to_have_text("ready")
        await expect(said).to_contain_text("<b>raw</b>")
        await expect(said).to_contain_text("[quit](command:workbench.action.quit)")
        await expect(session.locator("img, b, [href]:not(link)")).to_have_count(0)

        await session.locator("summary", has_text="Write").get_by_text("Write").first.click()
        await expect(session.locator(".calls pre").first).to_contain_text("def greet(name):")
        await said.get_by_role("link", name="src/greet.py:2").click()
        await expect(code.line("Hi, ")).to_be_visible()
        await expect(code.status_bar).to_contain_text("Ln 2")

        await code.tab("Greet people warmly").click()
        await session.get_by_label("Message").fill("Keep it short")
        await session.get_by_label("Message").press("Enter")
        await expect(session.get_by_label("Message")).to_have_value("")
        assert not (home / "allowed").exists()
        await session.get_by_role("button", name="Allow once").click()

        await session.get_by_role("button", name="Review the change").click()
        assert (home / "allowed").exists()
        await expect(code.row("Review", "Tests passed")).to_be_visible()
        await code.comment("Hi, ", "Say Welcome instead")
        await code.editor.get_by_role("button", name="Request Changes").click()
        await code.answer("Request Changes", "")

        await expect(code.row("Merge Queue", "round 2")).to_contain_text("approval")
        told = worker.requests[-1].text
        assert "Keep it short" in told and "Say Welcome instead" in told and "greet.py:2" in told
        await code.row("Needs You", "Review: Greet people warmly").click()
        await expect(code.line("Welcome, ")).to_be_visible()
        await code.command("Show Changes Since Last Review")
        await expect(code.row("Review", "since your last review")).to_be_visible()
        await expect(code.line("Hi, ")).to_be_visible()
        assert not (repo / "src").exists()
        await code.editor.get_by_role("button", name="Approve").click()

        await expect(code.row("Merge Queue", "Recently landed")).to_be_visible()
        await expect(code.view("Needs You")).to_contain_text("Nothing needs you")
        await code.command("Open Dashboard")
        dashboard = await code.panel("Dashboard")
        await expect(dashboard.get_by_label("Closed")).to_contain_text("Greet people warmly")
        await dashboard.get_by_role("button", name="Throughput and cost").click()
        await expect(dashboard.get_by_role("img", name=re.compile(": 1$"))).to_be_visible()

    assert (repo / "src/greet.py").read_text() == greeting("Welcome")
    assert "Stoneforge-Task" in git(repo, "log", "-1", "main")
