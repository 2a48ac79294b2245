"""Shell completion of a parameter's value: choices, configuration keys, names and ids."""

import asyncio

from click.shell_completion import CompletionItem

from stoneforge.cli.text import clean_line
from stoneforge.core.errors import StoneforgeError
from stoneforge.quarry import entities
from stoneforge.quarry.api import Quarry
from stoneforge.quarry.config.keys import all_keys
from stoneforge.quarry.shapes import Shape, choices_of

_IDS = {"id", "ids", "task", "plan", "document", "blocked-id", "blocker-id", "blocked-by"}
_NAMES = {"assignee", "entity", "member", "members", "manager", "sender", "to", "agent"}


def complete_value(label: str, shape: Shape, incomplete: str) -> list[CompletionItem]:
    if label == "key":
        usable = [
            key for key in all_keys() if not key.is_section and "unused" not in key.shape.extra
        ]
        words = {key.name: key.shape.description for key in usable}
    elif label in _IDS | _NAMES:
        words = asyncio.run(_from_store(label, incomplete))
    else:
        words = dict.fromkeys(map(str, choices_of(shape)), "")
    return [
        CompletionItem(clean_line(word), help=clean_line(about) or None)
        for word, about in words.items()
        if word.startswith(incomplete)
    ]


async def _from_store(label: str, incomplete: str) -> dict[str, str]:
    try:
        async with Quarry.open() as api:
            if label in _NAMES:
                return dict.fromkeys((await entities.names(api)).values(), "")
            return {each.id: each.label for each in await api.complete(incomplete or "el-")}
    except StoneforgeError:
        return {}
