"""A choice as an LSP command, the same for a code action as for a lens."""

from collections.abc import Mapping
from typing import NamedTuple

from stoneforge.operations.views.sheet import short
from stoneforge.smithy.attention.items import Choice


class Own(NamedTuple):
    """A choice whose parameters are more than words, such as a place."""

    title: str
    operation: str
    params: Mapping[str, object]
    ask: str | None = None
    direct: bool = False
    """Carried by the operation's own command."""


Offer = Choice | Own


def command(offer: Offer, uri: str, line: int) -> dict[str, object]:
    title = short(offer.title)
    if isinstance(offer, Own) and offer.direct:
        name, argument = offer.operation, {**offer.params, "report": True}
    else:
        name = "choose"
        argument = {"operation": offer.operation, "params": offer.params, "title": title}
        argument |= {"uri": uri, "line": line} | ({"ask": offer.ask} if offer.ask else {})
    return {"title": title, "command": f"stoneforge.{name}", "arguments": [argument]}
