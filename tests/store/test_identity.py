import shutil
from pathlib import Path

import pytest

from stoneforge.core.elements import Entity, Task
from stoneforge.core.errors import StoneforgeError
from stoneforge.core.lines import parse_line, seal
from stoneforge.quarry import keys
from stoneforge.quarry.api import Quarry
from tests.store.workspaces import add, append, clone, elements_file, plain, share, titles


def set_mode(api, mode):
    api.workspace.config_file.write_text(f"identity: {{mode: {mode}}}\n")


def last_line(api):
    return parse_line(elements_file(api.workspace.root).read_bytes().splitlines()[-1])


async def test_cryptographic_mode_refuses_a_write_without_a_key(api, repo):
    set_mode(api, "cryptographic")
    with pytest.raises(StoneforgeError, match="keygen"):
        await add(api, "Unsigned")
    key = await api.identity.keygen()
    assert Path(key.private_key_file).stat().st_mode & 0o077 == 0
    await api.create(Task(title="By an agent"), actor="el-agent")
    assert (last_line(api).rev.actor, last_line(api).rev.signer) == ("el-agent", "el-0000")
    private = Path(key.private_key_file).read_text()
    Path(key.private_key_file).unlink()
    with pytest.raises(StoneforgeError, match="not signed"):
        await add(api, "Key lost")
    async with Quarry.open(repo, sign_key=private) as given:
        await add(given, "Key given")
    assert titles(await api.ready()) == ["Key given", "By an agent"]


@pytest.mark.parametrize("mode", ["soft", "hybrid", "cryptographic"])
async def test_unsigned_and_forged_lines_are_set_aside_on_import(api, repo, mode):
    set_mode(api, "hybrid")
    await api.identity.keygen()
    await add(api, "Genuine", id="el-aaa")
    genuine = last_line(api)
    set_mode(api, mode)
    start = genuine.signed_bytes.replace(b"el-aaa", b"el-bbb").replace(b"Genuine", b"Forged")
    forged = seal(start, keys.sign(keys.generate(), start))
    edited = genuine.raw.replace(b"el-aaa", b"el-ccc").replace(b"Genuine", b"Edited")
    append(
        elements_file(repo), forged.raw.decode(), edited.decode(), plain("el-ddd", title="Unsigned")
    )
    accepted = {
        "soft": {"Genuine", "Forged", "Edited", "Unsigned"},
        "hybrid": {"Genuine", "Unsigned"},
        "cryptographic": {"Genuine"},
    }[mode]
    assert set(titles(await api.ready())) == accepted
    rejected = [problem.line for problem in await api.sync.problems() if problem.kind == "rejected"]
    assert rejected == [4, 5, 6][: 4 - len(accepted)]


async def test_a_stranger_can_neither_replace_a_key_nor_bring_their_own(api, other, home):
    set_mode(api, "cryptographic")
    ours = await api.identity.keygen()
    shutil.move(Path(ours.private_key_file), home / "out-of-reach")
    set_mode(other, "hybrid")
    stranger = await other.create(Entity(name="stranger", entity_type="human"))
    await other.identity.keygen(stranger.id)
    await other.create(Task(title="Planted"), actor=stranger.id)
    await other.update("el-0000", public_key=keys.public_key(keys.generate()), actor=stranger.id)
    report = await api.sync.import_(other.workspace.root)
    assert (report.elements_imported, len(report.errors)) == (0, 4)
    assert (await api.get("el-0000")).public_key == ours.public_key


async def test_a_fresh_clone_accepts_endorsed_history_and_rotated_keys(api, repo, tmp_path):
    first = await add(api, "From soft mode", "Text")
    await add(api, "Blocked", blocked_by=[first.id])
    set_mode(api, "cryptographic")
    await api.identity.keygen()
    assert await api.identity.endorse() == 4
    await api.identity.keygen()
    await add(api, "With the new key")
    share(repo)
    async with Quarry.open(clone(repo, tmp_path / "fresh")) as fresh:
        assert titles(await fresh.ready()) == ["With the new key", "From soft mode"]
        assert await fresh.get("el-0000") == await api.get("el-0000")
        assert await fresh.sync.problems() == []
