"""Which lines each job has changed so far, and where two of them meet."""

from __future__ import annotations

import asyncio
import codecs
import re
from collections.abc import Collection, Iterable
from itertools import combinations
from typing import TYPE_CHECKING

from msgspec.structs import replace

from stoneforge.core.elements import Task
from stoneforge.core.wording import listed
from stoneforge.smithy import jobs
from stoneforge.smithy.jobs import Job, Note, Phase, Value
from stoneforge.smithy.worktrees import work
from stoneforge.smithy.worktrees.checkouts import checkout_of, path_of
from stoneforge.storage.git import Git
from stoneforge.storage.records import Reader, Record

if TYPE_CHECKING:
    from stoneforge.smithy.api import Smithy

MOST_FILES = 2000
MOST_RANGES = 200
Range = tuple[int, int]
"""First and last line, from 1, as numbered in the base. An insertion is at the line above it."""

_HEADS = re.compile(rb"(?m)^(?:diff --git (.+)|@@ -(\d+)(?:,(\d+))? )")


class Footprint(Record, frozen=True, kw_only=True):
    """What one job has changed, committed or not. The id is the job's."""

    target: str
    base: str
    files: dict[str, tuple[Range, ...]]
    told: tuple[str, ...] = ()
    """The jobs that this one's agent has been warned of."""


class Overlap(Value, frozen=True, kw_only=True):
    path: str
    tasks: tuple[str, str]
    lines: tuple[Range, ...]
    """Where the changes touch, and git will probably conflict. Empty if they only share a file."""


async def footprints(reader: Reader) -> list[Footprint]:
    found = await reader.all(Footprint)
    owners = await reader.many(Job, (each.id for each in found)) if found else {}
    return [f for f in found if f.id in owners and owners[f.id].phase is not Phase.DONE]


async def busy_files(smithy: Smithy) -> dict[str, set[str]]:
    """Each path that unlanded work changes, with the jobs that change it."""
    busy: dict[str, set[str]] = {}
    for footprint in await footprints(smithy.records):
        for path in footprint.files:
            busy.setdefault(path, set()).add(footprint.id)
    return busy


def names_any(text: str, paths: Collection[str]) -> bool:
    """Whether a task's text names one of the files, by its path or by the end of it."""
    words = {word.rstrip(".").removeprefix("./") for word in re.findall(r"[\w./@+-]+", text)}
    endings = tuple(f"/{word}" for word in words if "." in word or "/" in word)
    return any(path in words or path.endswith(endings) for path in paths)


def overlaps(found: Iterable[Footprint]) -> list[Overlap]:
    return [each for one, other in combinations(found, 2) for each in _between(one, other)]


def _between(one: Footprint, other: Footprint) -> list[Overlap]:
    shared = one.files.keys() & other.files.keys() if one.target == other.target else ()
    return [
        Overlap(
            path=path,
            tasks=(one.id, other.id),
            lines=tuple(
                (min(first, start), max(last, end))
                for first, last in one.files[path]
                for start, end in other.files[path]
                if first <= end + 1 and start <= last + 1
            ),
        )
        for path in sorted(shared)
    ]


def ranges_in(patch: bytes) -> dict[str, tuple[Range, ...]]:
    """From a patch that has no context, no prefixes and no renames."""
    files: dict[str, list[Range]] = {}
    ranges: list[Range] = []
    for names, start, count in _HEADS.findall(patch):
        if names:
            name = names[: len(names) // 2]
            if name.startswith(b'"'):
                name = codecs.escape_decode(name[1:-1])[0]
            ranges = files.setdefault(name.decode(errors="replace"), [])
        else:
            first = max(int(start), 1)
            ranges.append((first, first + max(int(count or 1) - 1, 0)))
    return {
        path: ((found[0][0], found[-1][1]),) if len(found) > MOST_RANGES else tuple(found)
        for path, found in files.items()
    }


async def measure(smithy: Smithy, job: Job, only: Collection[str] | None = None) -> None:
    """Store the job's footprint. With `only`, no other path has changed since the last time."""
    git = Git.confined(path_of(smithy.workspace, job.id))
    checkout = await checkout_of(smithy, job.id)
    base = await work.base_now(smithy, job, checkout, "HEAD")
    old = await smithy.records.get(Footprint, job.id)
    files: dict[str, tuple[Range, ...]] = {}
    if only and old and old.base == base:
        under = tuple(f"{path}/" for path in only)
        files = {path: at for path, at in old.files.items() if not f"{path}/".startswith(under)}
    else:
        only = ()
    # Unlike `git diff`, neither of these ever takes the agent's index lock.
    patch, new = await asyncio.gather(
        git("diff-index -p -U0 --no-prefix --no-renames", base, paths=only),
        git("ls-files -z --others --exclude-standard", paths=only),
    )
    for path, ranges in ranges_in(patch.data).items():
        if work.is_work(checkout, git.directory, path, untracked=False):
            files[path] = ranges
    for path in new.data.decode(errors="replace").split("\0")[:-1]:
        if len(files) < MOST_FILES and work.is_work(checkout, git.directory, path, untracked=True):
            files[path] = ((1, 1),)
    files = dict(sorted(files.items())[:MOST_FILES])
    if old is None or (old.base, old.files) != (base, files):
        await _store(smithy, Footprint(id=job.id, target=job.target, base=base, files=files))


async def _store(smithy: Smithy, footprint: Footprint) -> None:
    """Store it, and warn each working agent once of each other job that it has come to meet."""
    met = [f.id for f in await footprints(smithy.records) if f.id != footprint.id]
    tasks = await smithy.quarry.get_many([footprint.id, *met], Task) if met else {}
    async with smithy.records.write() as tx:
        known = {each.id: each for each in await footprints(tx)}
        told = known[footprint.id].told if footprint.id in known else ()
        known[footprint.id] = replace(footprint, told=told)
        await tx.put(known[footprint.id])
        for other in [id for id in known if id != footprint.id]:
            shared = _between(footprint, known[other])
            for to, about in ((footprint.id, other), (other, footprint.id)) if shared else ():
                job = await tx.get(Job, to)
                if job and job.phase is Phase.WORKING and about not in known[to].told:
                    title = tasks[about].title if about in tasks else about
                    known[to] = replace(known[to], told=(*known[to].told, about))
                    await tx.put(known[to], jobs.told(job, _warning(about, title, shared)))


def _warning(about: str, title: str, shared: list[Overlap]) -> Note:
    places = [
        f"{each.path} (lines {each.lines[0][0]}-{each.lines[0][1]})" if each.lines else each.path
        for each in shared
    ]
    text = (
        f"For your information: task {about} ({title}) is also changing {listed(places, 10)}. "
        "Keep your edits there small, and neither move nor reformat code that you need not. "
        "Carry on: if the two conflict, the one that lands second is asked to resolve it."
    )
    return Note(id=f"overlap:{about}", text=text, advisory=True)
