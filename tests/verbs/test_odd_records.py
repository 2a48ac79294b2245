"""Whatever a line holds, once it has loaded every verb can read it."""

import json

import pytest

from stoneforge.core.errors import StoneforgeError
from stoneforge.core.lines import parse_line
from tests.store.workspaces import AT, append, edges_file, elements_file, plain, plain_edge

REQUIRED = {
    "task": {"title": "T"},
    "plan": {"title": "T"},
    "workflow": {"title": "T"},
    "playbook": {"name": "n", "title": "T"},
    "document": {"content": "Text"},
    "entity": {"name": "n", "entityType": "human"},
    "message": {"channelId": "el-x", "sender": "el-y", "contentRef": "el-z"},
    "channel": {"name": "n", "channelType": "group"},
    "library": {"name": "n"},
    "team": {"name": "n"},
}


def line(id, type, **fields):
    return json.dumps({"id": id, "type": type, "createdAt": AT} | fields)


def test_a_field_from_a_later_release_breaks_no_list(sf, repo):
    for kind, fields in REQUIRED.items():
        append(elements_file(repo), line(f"el-{kind}", kind, **fields, colour="red"))
    for kind in REQUIRED:
        assert f"el-{kind}" in sf.ids(f"{kind} list")
        assert sf.json(f"list {kind}")[-1]["colour"] == "red"
        assert f"el-{kind}" in sf(f"list {kind}")


def test_a_familiar_name_may_hold_anything_on_another_type(sf, repo):
    odd = {"status": [1], "title": {"a": 1}, "descriptionRef": {"b": 2}}
    append(
        elements_file(repo),
        plain("el-aaa"),
        plain("el-eee", blocked="yes"),
        line("el-bbb", "entity", **REQUIRED["entity"], **odd),
        line("el-ccc", "tsak", **odd),
        line("el-ddd", "purged", documents=7),
    )
    append(edges_file(repo), plain_edge("el-aaa", "el-bbb"), plain_edge("el-aaa", "el-ccc"))
    assert "el-ccc" in sf("show el-aaa") and "el-bbb" in sf("dependency tree el-aaa")
    assert sf.json("show el-ccc").items() >= odd.items()
    assert "el-eee  open" in sf("task list") and sf.json("task list")[0]["blocked"] is False
    assert "tsak" in sf("doctor")
    for id in ("el-bbb", "el-ddd"):
        assert sf.json(f"purge {id}")["ids"] == [id]


@pytest.mark.parametrize("typed", [2.0, "2", " 2.0 "])
def test_a_whole_number_may_be_spelt_as_other_programs_do(typed):
    assert parse_line(plain("el-aaa", priority=typed).encode()).value.priority == 2
    document = line("el-aaa", "document", content="", version=typed)
    assert parse_line(document.encode()).value.version == 2


def test_lines_that_end_in_cr_alone_are_named_as_such():
    with pytest.raises(StoneforgeError, match="CR alone"):
        parse_line(f"{plain('el-aaa')}\r{plain('el-bbb')}".encode())
