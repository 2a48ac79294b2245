"""Find playbooks by name, in files and in the store. A file hides a stored one of its name."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from stoneforge.core.elements import Playbook
from stoneforge.core.errors import StoneforgeError
from stoneforge.quarry.config.layers import read_text
from stoneforge.quarry.naming import lookup, require_free
from stoneforge.quarry.playbooks import rules
from stoneforge.quarry.shapes import nearest

if TYPE_CHECKING:
    from stoneforge.quarry.api import Quarry

MAX_ANCESTORS = 100


def files(api: "Quarry") -> dict[str, Path]:
    """Playbook files by their name in lower case; of two, that in the earlier folder."""
    found: dict[str, Path] = {}
    for each in api.config.playbooks.paths:
        path = each.replace("\\", "/").removeprefix("./").removeprefix(".stoneforge/")
        folder = api.workspace.directory / Path(path).expanduser()
        for file in sorted(folder.iterdir()) if folder.is_dir() else ():
            if named := re.fullmatch(r"([^.]+)(?:\.playbook)?\.ya?ml", file.name.lower()):
                found.setdefault(named[1], file)
    return found


def read_file(file: Path) -> Playbook:
    from stoneforge.quarry.playbooks.text import read_playbook_text

    playbook, reading = read_playbook_text(read_text(file))
    reading.require_clean(file)
    assert playbook
    return playbook


async def find(api: "Quarry", name: str) -> Playbook:
    """One playbook as it is written. One from a file has no id."""
    known = files(api)
    if name.lower() in known:
        return read_file(known[name.lower()])
    for file in known.values():
        try:
            if (playbook := read_file(file)).name.lower() == name.lower():
                return playbook
        except StoneforgeError:
            continue  # A broken file is reported to those who ask for it by name.
    if not await api.named(Playbook, name) and (guess := nearest(name, known)):
        message = f"There is no playbook {name!r}. Did you mean {guess!r}?"
        raise StoneforgeError("PLAYBOOK_NOT_FOUND", message)
    return await lookup(api, Playbook, name)


async def resolved(api: "Quarry", playbook: Playbook) -> Playbook:
    """The playbook with all it inherits, checked as a whole."""
    line: dict[str, Playbook] = {}

    async def gather(each: Playbook, path: list[str]) -> None:
        if each.name in path:
            circle = " -> ".join([*path, each.name])
            raise StoneforgeError("CYCLE_DETECTED", f"Playbooks extend each other: {circle}.")
        if len(path) + len(line) > MAX_ANCESTORS:
            message = f"{playbook.name} has more than {MAX_ANCESTORS} ancestors."
            raise StoneforgeError("MAX_DEPTH_EXCEEDED", message)
        if each.name not in line:
            for parent in each.extends or ():
                await gather(await find(api, parent), [*path, each.name])
            line[each.name] = each

    await gather(playbook, [])
    whole = rules.inherit(list(line.values()))
    faults = [message for each in line.values() for _, message in rules.own_faults(each)]
    faults += [message for _, message in rules.whole_faults(whole)]
    if faults:
        raise StoneforgeError("INVALID_INPUT", "\n".join(f"{whole.name}: {f}" for f in faults[:20]))
    return whole


async def create(api: "Quarry", playbook: Playbook) -> Playbook:
    async with api.write() as batch:
        await require_free(api, Playbook, playbook.name)
        if file := files(api).get(playbook.name.lower()):
            raise StoneforgeError("DUPLICATE_NAME", f"The name is taken by {file}.")
        await resolved(api, playbook)
        return await batch.create(playbook)
