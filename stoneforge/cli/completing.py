"""Shell completion of a parameter's value: choices, configuration keys, names and ids."""

import asyncio

from click.shell_completion import CompletionItem

from stoneforge.cli.text import clean_line
from stoneforge.core.errors import StoneforgeError
from stoneforge.quarry import entities
from stoneforge.quarry.api import Quarry
from stoneforge.quarry.config.keys import all_keys
from stoneforge.quarry.config.providers import provider_names
from stoneforge.quarry.shapes import Shape, choices_of

_IDS = {"id", "ids", "task", "plan", "document", "blocked-id", "blocker-id", "blocked-by"}
_NAMES = {"assignee", "entity", "member", "members", "manager", "sender", "to", "agent"}
_OF_TASKS = {"task", "review", "merge"}
"""Commands whose ID is a task's."""


def complete_value(noun: str, label: str, shape: Shape, incomplete: str) -> list[CompletionItem]:
    if label == "key":
        usable = [
            key for key in all_keys() if not key.is_section and "unused" not in key.shape.extra
        ]
        words = {key.name: key.shape.description for key in usable}
    elif label in _IDS | _NAMES | {"provider"}:
        words = asyncio.run(_from_store(noun, label, incomplete))
    else:
        words = dict.fromkeys(map(str, choices_of(shape)), "")
    return [
        CompletionItem(clean_line(word), help=clean_line(about) or None)
        for word, about in words.items()
        if word.startswith(incomplete)
    ]


async def _from_store(noun: str, label: str, incomplete: str) -> dict[str, str]:
    try:
        async with Quarry.open() as api:
            if label in _NAMES:
                return dict.fromkeys((await entities.names(api)).values(), "")
            if label == "provider":
                return dict.fromkeys(provider_names(api.config), "")
            any_kind = label != "task" and not (label == "id" and noun in _OF_TASKS)
            found = await api.complete(incomplete or "el-")
            return {each.id: each.label for each in found if any_kind or each.type == "task"}
    except StoneforgeError:
        return {}
