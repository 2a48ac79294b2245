"""Which of the machine's processes belong to a tree.

A number alone is never proof, since process and session ids are reused. A process belongs if it
carries the tree's marker or was seen in the tree before; or if its parent, or the leader of its
session, belongs and is alive in the same look.
"""

import contextlib
import math
import os
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterable

import psutil


def running(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def _born(process: psutil.Process) -> float:
    with contextlib.suppress(psutil.Error):
        return process.create_time()
    return math.nan  # Neither before nor after anything.


class Census:
    """One look at every process but our own."""

    def __init__(self) -> None:
        self.began = time.monotonic()
        self._by_pid: dict[int, psutil.Process] = {}
        self._children: defaultdict[int, list[psutil.Process]] = defaultdict(list)
        self._sessions: defaultdict[int, list[psutil.Process]] = defaultdict(list)
        self._by_variable: defaultdict[str, list[psutil.Process]] = defaultdict(list)
        for pid in set(psutil.pids()) - {os.getpid()}:
            with contextlib.suppress(psutil.Error, OSError):
                self._enter(psutil.Process(pid))

    def _enter(self, process: psutil.Process) -> None:
        with process.oneshot():
            if process.status() == psutil.STATUS_ZOMBIE:
                return
            self._children[process.ppid()].append(process)
        self._by_pid[process.pid] = process
        if sys.platform != "win32":
            self._sessions[os.getsid(process.pid)].append(process)
        for name in process.environ():
            self._by_variable[name].append(process)

    def session(self, leader: int, until: float) -> list[psutil.Process]:
        """A child that had this number `until` then, and what it had started in its session."""
        members = [*self._sessions.get(leader, ()), self._by_pid.get(leader)]
        return [each for each in members if each and _born(each) <= until]

    def tree(self, variable: str, known: Iterable[psutil.Process]) -> set[psutil.Process]:
        # Two psutil processes are equal only if they also started at the same time.
        waiting = [each for each in known if self._by_pid.get(each.pid) == each]
        waiting += self._by_variable.get(variable, ())
        found: set[psutil.Process] = set()
        while waiting:
            if (process := waiting.pop()) not in found:
                found.add(process)
                waiting += self._sessions.get(process.pid, ())
                # On Windows an orphan keeps the number of its dead parent.
                children = self._children.get(process.pid, ())
                waiting += [c for c in children if _born(c) >= _born(process)]
        return found


class _Latest:
    """A look is slow on a busy machine, so trees that end together share one."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._census: Census | None = None

    def __call__(self, since: float) -> Census:
        with self._lock:
            if self._census is None or self._census.began <= since:
                self._census = Census()
            return self._census


taken_after = _Latest()
