import pytest

from tests.support.repos import git


@pytest.fixture
def people(sf):
    return {name: sf.id(f"entity register {name} -t human") for name in ("ana", "bo", "cy")}


def inbox(sf, who, flags=""):
    return [(item["sourceType"], item["content"]) for item in sf.json(f"inbox {who} {flags}")]


def test_who_hears_of_a_message_and_why(sf, people):
    sf("channel create general -m ana -m bo")
    root = sf.id("message send --channel general 'Plain, from me@cy.example'")
    answer = sf.id(f"message reply {root} 'Ask @CY and @ana' --actor ana")
    sf(f"message send --reply-to {answer} Agreed --from bo")
    sf("message send --to bo 'Hi @bo'")
    assert inbox(sf, "ana") == [("thread_reply", "Agreed")]
    assert inbox(sf, "bo") == [("direct", "Hi @bo")]
    assert inbox(sf, "cy") == [("mention", "Ask @CY and @ana")]
    assert inbox(sf, "") == [("thread_reply", "Agreed"), ("thread_reply", "Ask @CY and @ana")]
    assert [each["threadId"] for each in sf.json(f"message thread {answer}")] == [None, root, root]
    assert sf.ids("message list --channel general --root-only") == [root]
    sf.fails(5, "message send --channel general Hello --actor cy")
    sf.fails(2, "message send Nowhere")
    sf.fails(5, f"delete {root}")


def test_marks_singly_and_in_bulk_change_no_tracked_file(sf, repo, people):
    one, two, three = (sf.id(f"message send --to operator M{n} --actor ana") for n in (1, 2, 3))
    git(repo, "add", "-A")
    git(repo, "commit", "-m", "Share")
    sf(f"inbox read {sf.ids('inbox')[0]}")
    sf(f"inbox archive {one}")
    assert inbox(sf, "") == [("direct", "M2")]
    assert sf.json("inbox read-all")["count"] == 1
    sf(f"inbox unread {two} {three}")
    assert sf("inbox count") == "2\n"
    assert inbox(sf, "", "--status archived") == [("direct", "M1")]
    assert git(repo, "status", "--porcelain") == ""


def test_a_fresh_clone_rebuilds_the_inbox(sf, repo, people, tmp_path, monkeypatch):
    sf("message send --to ana Hello")
    git(repo, "add", "-A")
    git(repo, "commit", "-m", "Share")
    git(tmp_path, "clone", str(repo), "clone")
    monkeypatch.chdir(tmp_path / "clone")
    assert inbox(sf, "ana") == [("direct", "Hello")]


def test_membership_rules(sf, people):
    sf("channel create open --visibility public --policy open")
    sf("channel create closed -m ana")
    sf("channel join open --actor bo")
    assert "Only operator" in sf.fails(5, "channel join closed --actor bo")
    sf.fails(5, "channel add closed bo --actor ana")
    sf("channel leave closed --actor ana")
    assert sf.ids("channel members closed") == ["el-0000"]
    direct = sf.id("channel create --direct ana")
    assert sf.json("message send --to operator Hi --actor ana")["channelId"] == direct
    sf.fails(5, f"channel add {direct} bo")


def test_a_merged_channel_keeps_its_messages_and_threads(sf, people):
    sf("channel create old -m ana")
    new = sf.id("channel create new -m bo")
    before = sf.id("message send -c old Before")
    sf("channel merge old new")
    after = sf.id(f"message reply {before} After --actor bo")
    assert sf.ids("message list -c new") == [after, before]
    assert sf.ids("channel list") == [new]
    assert people["ana"] in sf.ids("channel members new")
