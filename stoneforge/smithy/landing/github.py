"""GitHub, through the user's own `gh` and its login."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct

from stoneforge.core.errors import StoneforgeError
from stoneforge.smithy.processes import ShellRequest, ShellResult, run_shell
from stoneforge.smithy.worktrees.remotes import NETWORK_TIMEOUT, Unreachable
from stoneforge.storage.git import Git

COLLABORATORS = ("OWNER", "MEMBER", "COLLABORATOR")
"""Anyone can comment on a public pull request. Only these may instruct an agent."""
_FAILED = ("FAILURE", "ERROR", "TIMED_OUT", "STARTUP_FAILURE")
_QUIET = {
    **dict.fromkeys(("GH_PROMPT_DISABLED", "GH_NO_UPDATE_NOTIFIER", "NO_COLOR"), "1"),
    # Either of the last two would outrank NO_COLOR, and put escape codes into the JSON.
    **dict.fromkeys(("GH_DEBUG", "CLICOLOR_FORCE"), "0"),
    "GH_FORCE_TTY": "",
}
_PASSING = re.compile(r"error connecting|dial tcp|timeout|HTTP 5\d\d|rate limit|too quickly")


class Account(Struct):
    login: str = ""


class Remark(Struct, rename="camel"):
    """A review, or a comment on the whole pull request."""

    id: str
    body: str = ""
    author: Account | None = None
    author_association: str = ""
    state: str = ""
    is_minimized: bool = False


class LineComment(Struct):
    id: int
    body: str
    path: str
    author_association: str = ""
    user: Account | None = None
    line: int | None = None
    original_line: int | None = None


class Check(Struct, rename="camel"):
    """A check run or a commit status: each has its own names for the same things."""

    name: str = ""
    context: str = ""
    workflow_name: str = ""
    started_at: str = ""
    conclusion: str = ""
    state: str = ""
    details_url: str = ""
    target_url: str = ""


class Commit(Struct):
    oid: str


class Pull(Struct, rename="camel"):
    state: str
    head_ref_oid: str
    mergeable: str = ""
    merge_commit: Commit | None = None
    comments: tuple[Remark, ...] = ()
    reviews: tuple[Remark, ...] = ()
    status_check_rollup: tuple[Check, ...] | None = None

    def failed_checks(self) -> Iterator[tuple[str, str]]:
        # A check that ran again on the same commit is listed once for each run.
        runs = sorted(self.status_check_rollup or (), key=lambda check: check.started_at)
        for check in {(run.workflow_name, run.name, run.context): run for run in runs}.values():
            if (check.conclusion or check.state) in _FAILED:
                yield check.name or check.context, check.details_url or check.target_url


async def _gh(cwd: Path, *words: str, stdin: str = "") -> ShellResult:
    if shutil.which("gh") is None:
        raise StoneforgeError("NOT_FOUND", "merge.mode is pr, and the gh program is not installed")
    result = await run_shell(
        ShellRequest(
            command=("gh", *words),
            cwd=str(cwd),
            env=_QUIET,
            stdin=stdin,
            timeout=NETWORK_TIMEOUT,
            output_limit=32 << 20,
        )
    )
    if result.exit_code == 4:
        raise StoneforgeError("GIT_ERROR", "gh is not logged in: run `gh auth login`")
    return result


async def _ask(cwd: Path, *words: str) -> str:
    result = await _gh(cwd, *words)
    if not result.ok:
        raise Unreachable(f"GitHub did not answer about the pull request: {result.output[-2000:]}")
    return result.output


async def open_pull(git: Git, remote: str, head: str, base: str, message: str) -> str:
    """The address of the branch's open pull request, which is made if there is none."""
    title, _, body = message.partition("\n")
    words = ["pr", "create", f"--head={head}", f"--base={base}", f"--title={title[:250]}"]
    if "\n" in (await git("remote")).text and "GH_REPO" not in os.environ:
        words.append(f"--repo={await git.setting(f'remote.{remote}.url')}")
    result = await _gh(git.directory, *words, "--body-file=-", stdin=body.strip()[:60_000])
    found: list[str] = re.findall(r"https?://\S+/pull/\d+", result.output)
    if found and (result.ok or "already exists" in result.output):
        return found[-1]
    if result.timed_out or _PASSING.search(result.output):
        raise Unreachable(f"GitHub did not open the pull request: {result.output[-2000:]}")
    raise StoneforgeError("GIT_ERROR", f"gh could not open a pull request:\n{result.output}")


async def view(cwd: Path, url: str) -> Pull:
    fields = ",".join(Pull.__struct_encode_fields__)
    return msgspec.json.decode(await _ask(cwd, "pr", "view", url, f"--json={fields}"), type=Pull)


async def line_comments(cwd: Path, url: str) -> list[LineComment]:
    place = urlsplit(url)
    owner, name, _, number = place.path.split("/")[-4:]
    endpoint = f"repos/{owner}/{name}/pulls/{number}/comments"
    lines = await _ask(cwd, "api", f"--hostname={place.netloc}", "--paginate", "--jq=.[]", endpoint)
    return msgspec.json.Decoder(LineComment).decode_lines(lines)


async def failed_log(cwd: Path, url: str) -> str:
    """The log of a failed Actions job, which a sandboxed agent could not fetch. Else nothing."""
    if found := re.fullmatch(r"https?://(\S+)/actions/runs/\d+/job/(\d+)", url):
        with suppress(Unreachable):
            job = (f"--repo={found[1]}", f"--job={found[2]}")
            return await _ask(cwd, "run", "view", "--log-failed", *job)
    return ""
