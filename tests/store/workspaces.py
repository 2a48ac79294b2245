"""Workspaces, clones and lines for the store's tests."""

import json
import subprocess
import sys

from stoneforge.core.elements import Task
from tests.support.repos import git

AT = "2025-01-01T00:00:00.000Z"


async def add(api, title="A task", description=None, blocked_by=(), parent=None, **fields):
    task = Task(title=title, **fields)
    return await api.create_task(task, description, blocked_by=blocked_by, parent=parent)


def titles(elements):
    return [element.title for element in elements]


def share(root, message="Share tasks"):
    git(root, "add", ".stoneforge")
    git(root, "commit", "-qm", message, "--allow-empty")


def clone(origin, path):
    git(origin, "clone", "-q", str(origin), str(path))
    return path


def pull(root, source, *options):
    git(root, "pull", "-q", "--no-edit", *(options or ["--no-rebase"]), str(source), "main")


def elements_file(root):
    return root / ".stoneforge/sync/elements.jsonl"


def edges_file(root):
    return root / ".stoneforge/sync/dependencies.jsonl"


def plain(id, **fields):
    """A task as upstream writes it."""
    common = {"id": id, "type": "task", "createdAt": AT, "updatedAt": AT, "createdBy": "el-0000"}
    record = common | {"tags": [], "metadata": {}, "title": id, "status": "open", "priority": 3}
    return json.dumps(record | fields, ensure_ascii=False, separators=(",", ":"))


def plain_edge(blocked, blocker, type="blocks", **fields):
    ends = {"blockedId": blocked, "blockerId": blocker, "type": type}
    return json.dumps(ends | {"createdAt": AT, "createdBy": "el-0000"} | fields)


def append(path, *lines):
    with path.open("a", encoding="utf-8") as file:
        file.writelines(line + "\n" for line in lines)


async def contents(api):
    """All that the cache says about the present state."""
    elements = await api.query(
        "SELECT id, body, heads, effective, blocked_until, ready_at, in_ephemeral, standalone"
        " FROM elements"
    )
    return (
        {id: (json.loads(body), *derived) for id, body, *derived in elements},
        await api.query("SELECT * FROM edges ORDER BY 1, 2, 3"),
        await api.query("SELECT * FROM conflicts ORDER BY 1"),
    )


def python(script, *arguments, **options):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)
