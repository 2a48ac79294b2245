"""The packaged extension in real VS Code (code-server, in Chromium), driven as a user would.

async with vscode(repo) as code:
    await code.command("New Task")
    await code.answer("New Task", "Add a greeting")
    await expect(code.row("Tasks", "Add a greeting")).to_be_visible()
"""

import asyncio
import contextlib
import json
import os
import re
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from filelock import FileLock
from playwright.async_api import TimeoutError as PlaywrightTimeout
from playwright.async_api import async_playwright, expect

from tests.support.programs import require_program
from tests.support.waiting import until

EXTENSION = Path(__file__).parents[2] / "editors/vscode"
TIMEOUT_MS = 60_000
SETTINGS = {
    "workbench.startupEditor": "none",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.tips.enabled": False,
    "workbench.reduceMotion": "on",
    "chat.disableAIFeatures": True,
    "comments.openView": "never",
    "editor.minimap.enabled": False,
    "extensions.autoCheckUpdates": False,
    "extensions.ignoreRecommendations": True,
    "files.autoSave": "off",
    "git.enabled": False,
    "remote.autoForwardPorts": False,
    "security.workspace.trust.startupPrompt": "never",
    "window.autoDetectColorScheme": True,
    "stoneforge.handOver": "never",
}
# Hands the window its messages several at a time, as a busy machine or a slow link does.
IN_BURSTS = """
WebSocket.prototype.addEventListener = function (type, hear) {
  const held = [];
  const release = () => hear({ data: new Blob(held.splice(0)) });
  const hold = ({ data }) => held.push(data) === 1 && setTimeout(release, 100);
  EventTarget.prototype.addEventListener.call(this, type, type === "message" ? hold : hear);
};
"""


def _code_server(data, extensions):
    """Its wrapper script takes whichever Node is on PATH, so conda's own is named instead."""
    program = Path(require_program("code-server")).resolve()
    entry = program.parents[1] / "share/code-server/out/node/entry.js"
    start = [program.with_name("node"), entry] if entry.exists() else [program]
    config = ["--config", data / "config.yaml"]
    return [*start, *config, "--user-data-dir", data, "--extensions-dir", extensions]


@pytest.fixture(scope="session")
def installed_extension(tmp_path_factory):
    """A folder in which the .vsix is installed. It is built once for all workers."""
    npm, base = require_program("npm"), tmp_path_factory.getbasetemp()
    require_program("chromium")
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "vsix"
    install = _code_server(folder / "data", folder / "extensions")
    with FileLock(f"{folder}.lock"):
        if not (folder / "extensions/extensions.json").exists():
            steps = [] if (EXTENSION / "node_modules").exists() else [[npm, "ci"]]
            steps += [[npm, "run", "package"], [*install, "--install-extension", "stoneforge.vsix"]]
            for step in steps:
                environment = os.environ | {"EXTENSIONS_GALLERY": "{}"}
                subprocess.run(step, cwd=EXTENSION, env=environment, check=True)
    return folder / "extensions"


class Code:
    def __init__(self, page, server):
        self.page, self._server = page, server
        self.status_bar = page.locator(".part.statusbar")
        self.dialog = page.locator(".monaco-dialog-box")
        self.toasts = page.locator(".notification-toast")
        self.picker = page.locator(".quick-input-widget")
        self.editor = page.locator(".editor-group-container.active")

    async def command(self, title, category="Stoneforge: "):
        """Run a command from the palette, which lists it only once it is available."""
        found = self.picker.locator(".monaco-list-row.focused", has_text=category + title)

        async def listed():
            await self.status_bar.focus()  # A webview passes keys on only once it has loaded.
            await self.page.keyboard.press("F1")
            # The palette also closes if an earlier command moves the focus.
            with contextlib.suppress(PlaywrightTimeout):
                await self.picker.locator("input").fill(f">{category}{title}", timeout=3000)
                await found.wait_for(timeout=3000)
                await found.click(timeout=10_000)
                return True

        await until(listed)

    async def answer(self, title, text):
        """Type into the input box or the quick pick with this title, and press Enter."""
        await expect(self.picker.locator(".quick-input-title")).to_contain_text(title)
        await self.picker.locator("input").fill(text)
        await self.page.keyboard.press("Enter")

    async def open_sidebar(self):
        await self.page.locator(".activitybar").get_by_role("tab", name="Stoneforge").click()
        await expect(self.view("Needs You")).to_be_visible()

    def view(self, name):
        header = self.page.locator(f'.pane-header[aria-label^="{name}"]')
        sidebar = self.page.locator(".part.sidebar")
        alone = sidebar.locator(".pane:has(.pane-header.hidden)")
        return sidebar.locator(".pane", has=header).or_(alone).first

    def row(self, view, text):
        return self.view(view).get_by_role("treeitem").filter(has_text=text).first

    async def act(self, view, text, action, opens):
        """Press one of the buttons that a row shows under the pointer, until its tab opens."""
        row = self.row(view, text)

        async def pressed():
            await row.hover()
            with contextlib.suppress(PlaywrightTimeout):  # The row may have moved meanwhile.
                await row.get_by_role("button", name=action).click(timeout=3000)
                await self.tab(opens).wait_for(timeout=3000)
                return True

        await until(pressed)

    def tab(self, name):
        return self.page.locator(".tabs-container").get_by_role("tab", name=name).first

    async def panel(self, title):
        """The page of the webview in the active tab, which must have this title."""
        await expect(self.tab(title)).to_have_attribute("aria-selected", "true")
        container = self.editor.locator('[id^="webview-editor-element"]')
        owner = f'[data-parent-flow-to-element-id="{await container.get_attribute("id")}"]'
        outer = self.page.frame_locator(f"{owner} iframe.webview:visible")
        return outer.frame_locator("#active-frame")

    def line(self, text):
        return self.editor.locator(".view-line", has_text=re.compile(text.replace(" ", r"\s"))).last

    async def comment(self, line, text):
        await expect(self.editor.locator(".comment-range-glyph").last).to_be_visible()
        await self.line(line).hover()
        await self.editor.locator(".comment-range-glyph.line-hover").click()
        form = self.editor.locator(".review-widget .comment-form-container.expand")
        await form.locator(".view-lines").click()
        await self.page.keyboard.insert_text(text)
        await form.get_by_role("button", name="Add Comment").click()
        await expect(self.editor.locator(".review-comment", has_text=text)).to_be_visible()

    def language_servers(self):
        found = []
        for process in self._server.children(recursive=True):
            with contextlib.suppress(psutil.Error):
                found += [process] * (process.cmdline()[-1:] == ["lsp"])
        return found

    @contextlib.asynccontextmanager
    async def replacing_server(self):
        """Gives the running server, and afterwards waits until another runs in its place."""
        (server,) = self.language_servers()
        yield server
        await until(lambda: len(now := self.language_servers()) == 1 and now != [server])


@pytest.fixture
def vscode(installed_extension, model, home, tmp_path):
    """Opens a folder. Like all that uses `model`, the editor can reach nothing but loopback."""
    expect.set_options(timeout=TIMEOUT_MS)
    # Extensions get the PATH of a login shell.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    (home / ".profile").write_text(f"export PATH={shlex.quote(path)}\n")

    @contextlib.asynccontextmanager
    async def opened(folder, *, settings=None, trusted=True, size=(1400, 900), bursts=False):
        data = tmp_path / "vscode"
        (data / "User").mkdir(parents=True, exist_ok=True)
        (data / "User/settings.json").write_text(json.dumps(SETTINGS | (settings or {})))
        async with (
            _serving(data, installed_extension, trusted) as (server, address),
            async_playwright() as playwright,
        ):
            browser = await playwright.chromium.launch(executable_path=require_program("chromium"))
            viewport = {"width": size[0], "height": size[1]}
            page = await browser.new_page(viewport=viewport, reduced_motion="reduce")
            page.set_default_timeout(TIMEOUT_MS)
            console = []
            page.on("console", lambda said: said.type == "error" and console.append(said.text))
            if bursts:
                await page.add_init_script(IN_BURSTS)
            try:
                await page.goto(f"{address}/?folder={folder}")
                # With no graphics card, one spinning icon keeps a core busy.
                await page.add_style_tag(content=".codicon { animation: none !important }")
                yield Code(page, server)
            except BaseException:
                await page.screenshot(path=tmp_path / "failure.png")
                print(f"The screen is in {tmp_path / 'failure.png'}")
                print(*(text[:300] for text in console[-20:]), sep="\n")
                for log in data.glob("logs/**/Stoneforge.log"):
                    print(log.read_text()[-4000:])
                raise
            finally:
                await browser.close()

    return opened


@contextlib.asynccontextmanager
async def _serving(data, extensions, trusted):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    flags = ["--auth", "none", "--disable-telemetry", "--disable-update-check", "--disable-proxy"]
    flags += ["--disable-workspace-trust"] * trusted
    server = psutil.Popen(
        [*_code_server(data, extensions), "--bind-addr", "{}:{}".format(*address), *flags],
        env=os.environ | {"EXTENSIONS_GALLERY": "{}"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(address) == 0

    try:
        await until(listening)
        yield server, "http://{}:{}".format(*address)
    finally:
        for process in [*server.children(recursive=True), server]:
            with contextlib.suppress(psutil.Error):
                process.kill()
        await asyncio.to_thread(server.wait)
