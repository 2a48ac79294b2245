"""The one prompt for trust, and what saying yes does."""

import hashlib
import textwrap
from collections.abc import Iterable

import msgspec
from msgspec.structs import replace

from stoneforge.core.errors import StoneforgeError
from stoneforge.quarry.config import Config
from stoneforge.smithy import registry, switches
from stoneforge.smithy.api import Smithy
from stoneforge.smithy.jobs import ACTIVE, HoldKind, Job, Value
from stoneforge.smithy.trust.consent import (
    Consent,
    Grant,
    Wanted,
    config_grants,
    restricted,
    settings_grants,
    write_consent,
)
from stoneforge.smithy.trust.proposal import Proposal, propose
from stoneforge.smithy.workflows import runs


class TrustRequest(Value, frozen=True, kw_only=True):
    needed: bool
    first: bool
    """Nothing has been trusted here before, so nothing runs at all."""
    grants: tuple[Grant, ...]
    """All that consent would cover."""
    changes: tuple[Grant, ...]
    """What differs from the last consent."""
    offers_review: bool
    """The human is to choose between reviewing each change and landing when the tests pass."""
    asks_unrestricted: bool
    digest: str
    """Give it back with the consent, which then fails if anything has changed meanwhile."""
    message: str
    """The whole prompt, as plain text."""


async def request(smithy: Smithy) -> TrustRequest:
    consent = smithy.consent()
    written = smithy.written_config()
    config = _with(written, _proposal(smithy, written))
    from_config, others = config_grants(config), await _other_grants(smithy)
    before = {*config_grants(consent.config), *consent.grants} if consent else set()
    changes = [grant for grant in (*from_config, *others) if grant not in before]
    if consent:
        kept = {grant.what for grant in from_config}
        dropped = [grant for grant in config_grants(consent.config) if grant.what not in kept]
        changes += [replace(grant, value="(no longer set)") for grant in dropped]
    grants = (*from_config, *others)
    needed = consent is None or bool(changes)
    wants_unrestricted = config.agents.permission_model == "unrestricted"
    return TrustRequest(
        needed=needed,
        first=consent is None,
        grants=grants,
        changes=tuple(changes),
        offers_review=bool(config.merge.test_command) and config.merge.require_approval is None,
        asks_unrestricted=wants_unrestricted and not (consent and consent.unrestricted),
        digest=hashlib.sha256(msgspec.json.encode(grants)).hexdigest()[:16],
        message=_message(smithy, config, changes if needed else grants, consent, needed),
    )


async def grant(
    smithy: Smithy,
    *,
    digest: str | None = None,
    require_approval: bool = False,
    unrestricted: bool = False,
) -> TrustRequest:
    """Record consent. `require_approval` answers the offer of review, where one was made."""
    from stoneforge.quarry.config.text import set_config_key

    asked = await request(smithy)
    if digest not in (None, asked.digest):
        raise StoneforgeError(
            "CONCURRENT_MODIFICATION", "What would run has changed since you looked. Look again."
        )
    before = smithy.consent()
    proposal = _proposal(smithy, smithy.written_config())
    chosen: dict[str, object] = {
        "merge.test_command": proposal.test_command,
        "worktree.setup": proposal.setup,
        "sandbox.domains": list(proposal.domains) or None,
        # Unset lands too, and leaves alone a file that the team may share.
        "merge.require_approval": (require_approval and asked.offers_review) or None,
    }
    for key, value in chosen.items():
        if value is not None:
            set_config_key(smithy.workspace.directory, key, value)
    config = smithy.written_config()
    consent = Consent(
        config=config if unrestricted or (before and before.unrestricted) else restricted(config),
        had_file=smithy.workspace.config_file.exists(),
        # Older versions stay, since a worktree may hold the settings of an older commit.
        grants=frozenset({*await _other_grants(smithy), *(before.grants if before else ())}),
    )
    write_consent(smithy.quarry, consent)
    async with smithy.records.write() as tx:
        await tx.delete(Wanted, *(wanted.id for wanted in await tx.all(Wanted)))
        for job in await tx.all(Job, ACTIVE):
            if job.hold and job.hold.kind is HoldKind.TRUST:
                await tx.put(replace(job, hold=None))
        await switches.lift_pauses(tx)
    smithy.records.ring()
    return await request(smithy)


async def missing(smithy: Smithy, who: str, grants: Iterable[Grant]) -> list[Grant]:
    """Those of `grants` that lack consent. They join the next prompt, on behalf of `who`."""
    consent = smithy.consent()
    lacking = [grant for grant in grants if consent is None or grant not in consent.grants]
    if lacking:
        await smithy.records.put(Wanted(id=who, grants=tuple(lacking)))
    return lacking


async def _other_grants(smithy: Smithy) -> list[Grant]:
    grants = list(settings_grants(smithy.workspace.checkout or smithy.workspace.root))
    for agent in await registry.agents(smithy.quarry):
        grants += registry.program_grants(agent) + registry.steward_grants(agent)
    grants += await runs.grants(smithy)
    for wanted in await smithy.records.all(Wanted):
        grants += wanted.grants
    return list(dict.fromkeys(grants))


def _proposal(smithy: Smithy, config: Config) -> Proposal:
    """Made once, and only for what is unset: a key removed later was removed on purpose."""
    if smithy.consent():
        return Proposal()
    found = propose(smithy.workspace.checkout or smithy.workspace.root)
    own_tests = config.merge.test_command is not None
    return Proposal(
        test_command=None if own_tests else found.test_command,
        setup=None if config.worktree.setup else found.setup,
        domains=() if config.sandbox.domains else found.domains,
    )


def _with(config: Config, proposal: Proposal) -> Config:
    return replace(
        config,
        merge=replace(
            config.merge, test_command=proposal.test_command or config.merge.test_command
        ),
        worktree=replace(config.worktree, setup=proposal.setup or config.worktree.setup),
        sandbox=replace(config.sandbox, domains=proposal.domains or config.sandbox.domains),
    )


def _message(
    smithy: Smithy, config: Config, shown: Iterable[Grant], consent: Consent | None, needed: bool
) -> str:
    name = smithy.workspace.root.name
    if consent is None:
        budget = config.budget
        lines = [
            f"Let Stoneforge run agents ({config.provider}) on {name}, "
            f"for up to ${budget.task_usd:g} a task and ${budget.day_usd:g} a day?"
        ]
    elif needed:
        lines = [f"What Stoneforge would run in {name} has changed. Trust this?"]
    else:
        lines = [f"{name} is trusted."]
    for each in shown:
        value = textwrap.indent(each.value, "    ").lstrip()
        lines.append(f"  {each.what}: {value}")
    if not config.merge.test_command:
        lines.append("There is no merge.test_command, so each change waits for your approval.")
    if _proposal(smithy, smithy.written_config()) != Proposal():
        lines.append("What was guessed from your project is then added to .stoneforge/config.yaml.")
    if needed:
        lines.append(
            "Tests, setup, git hooks and command providers run with your rights, unconfined."
        )
    return "\n".join(lines)
