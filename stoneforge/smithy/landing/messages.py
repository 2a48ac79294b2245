"""The message of the commit that lands."""

import re

from stoneforge.smithy.worktrees.repository import TRAILER
from stoneforge.storage.git import Git

_OUR_TRAILER = re.compile(rf"(?im)^{TRAILER}:.*\n?")
_ANY_TRAILER = re.compile(r"[A-Za-z][\w-]*: .+")


async def describe(git: Git, base: str, head: str, title: str) -> str:
    """The agent's first message, with the subjects of its later commits; else the title."""
    log = await git("rev-list --reverse --no-merges --format=%x00%B%x00", f"{base}..{head}")
    messages = [_OUR_TRAILER.sub("", text).strip() for text in log.text.split("\0")[1::2]]
    first, *later = dict.fromkeys(m for m in messages if m and m != title.strip()) or [title]
    subjects = "\n".join(f"- {message.splitlines()[0]}" for message in later[:50])
    body, trailers = _split(first)
    return "\n\n".join(filter(None, (body, subjects, trailers)))


def with_trailer(message: str, task_id: str) -> str:
    # Only we may claim a task: dependants start on the word of this line.
    body, trailers = _split(_OUR_TRAILER.sub("", message.replace("\0", "")))
    return f"{body or task_id}\n\n" + f"{trailers}\n{TRAILER}: {task_id}\n".lstrip()


def _split(message: str) -> tuple[str, str]:
    body, _, last = message.strip().rpartition("\n\n")
    if body and all(map(_ANY_TRAILER.fullmatch, last.splitlines())):
        return body, last
    return message.strip(), ""
