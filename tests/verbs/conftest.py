"""The `sf` command, run in this process in a new workspace."""

import json
import shlex
from typing import NamedTuple

import pytest

from stoneforge.cli.main import run


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


class Sf:
    def __init__(self, capsys, monkeypatch):
        self._capsys, self._monkeypatch = capsys, monkeypatch

    def run(self, line, *more):
        code = run([*shlex.split(line), *more])
        return Outcome(code, *self._capsys.readouterr())

    def __call__(self, line, *more):
        done = self.run(line, *more)
        assert done.code == 0, done.err
        return done.out

    def json(self, line, *more):
        return json.loads(self(f"--json {line}", *more))["data"]

    def ids(self, line, *more):
        return self(f"-q {line}", *more).split()

    def id(self, line, *more):
        [id] = self.ids(line, *more)
        return id

    def fails(self, code, line, *more):
        done = self.run(line, *more)
        assert (done.code, done.out) == (code, ""), done
        assert "Internal error" not in done.err
        return done.err

    def agent(self, role, name=None):
        id = self.id(f"entity register {name or role}")
        self(f"update {id} --metadata", json.dumps({"agent": {"agentRole": role}}))
        return id

    def become(self, entity_id):
        self._monkeypatch.setenv("SF_ENTITY_ID", entity_id or "")


@pytest.fixture
def bare(repo, capsys, monkeypatch):
    monkeypatch.chdir(repo)
    return Sf(capsys, monkeypatch)


@pytest.fixture
def sf(bare):
    bare("init")
    return bare
