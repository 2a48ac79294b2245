"""Taking in what has changed in the store: each change once, by whichever process looks first."""

from stoneforge.quarry.changes import Change
from stoneforge.smithy import acceptance, completion, registry, talk
from stoneforge.smithy.api import Smithy
from stoneforge.smithy.jobs import Note
from stoneforge.smithy.roles import Agent
from stoneforge.smithy.stewards import events
from stoneforge.storage.records import Record


class Cursor(Record, frozen=True, kw_only=True):
    id: str = "intake"
    at: int


async def take_in(smithy: Smithy) -> None:
    quarry = smithy.quarry
    seen, latest = await smithy.records.get(Cursor, "intake"), await quarry.cursor()
    if seen and seen.at == latest:
        return
    agents = {agent.id: agent for agent in await registry.agents(quarry)}
    since = seen.at if seen else latest
    feed = await quarry.changes(since)
    if await completion.follow(quarry, feed.items):
        feed = await quarry.changes(since)
    news = await _mail(smithy, feed.items, agents)
    async with smithy.records.write() as tx:
        if await tx.get(Cursor, "intake") != seen:
            return
        await acceptance.follow(smithy, tx, feed.items, set(agents))
        await events.follow(smithy, tx, feed.items, agents)
        for agent, note, by_human in news:
            await talk.deliver(tx, agent, note, by_human=by_human)
        await tx.put(Cursor(at=feed.cursor))


async def _mail(
    smithy: Smithy, changes: list[Change], agents: dict[str, Agent]
) -> list[tuple[Agent, Note, bool]]:
    """New messages for agents. One that arrives through git wakes nobody: nobody accepted it."""
    fresh = {c.id for c in changes if c.type == "message" and c.created and c.local and not c.edge}
    if not fresh:
        return []
    inbox, found = smithy.quarry.inbox, []
    for id in (await inbox.unread_counts()).keys() & agents.keys():
        for item in reversed(await inbox.list(id, status="unread")):
            if item.message_id in fresh:
                sender = await smithy.quarry.find(item.sender)
                name = sender.label if sender else item.sender
                text = f"Message {item.message_id} from {name}:\n\n{item.content}"
                note = Note(id=item.message_id, text=text, message=item.message_id)
                found.append((agents[id], note, item.sender not in agents))
    return found
