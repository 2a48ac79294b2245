"""Signing lines and judging arriving ones, in the hybrid and cryptographic identity modes.

An actor with a key signs for itself. One without, such as an agent, is signed for by an entity
that has a key. The first key in a workspace vouches for itself; each later one must be brought in
by a key already there, and only an entity's own key can replace it.
"""

import msgspec

from stoneforge.core.codec import Record
from stoneforge.core.elements import Entity
from stoneforge.core.errors import ErrorCode, StoneforgeError
from stoneforge.core.lines import Line, Revision, seal, unsealed
from stoneforge.quarry import keys
from stoneforge.storage.projection import Projection


class _Keyring:
    """For each entity, every key that it has had, with the time at which that was registered."""

    def __init__(self, cache: Projection) -> None:
        self.held: dict[str, dict[str, str]] = {}
        entities = cache.db.execute("SELECT id FROM elements WHERE type = 'entity' ORDER BY id")
        for (id,) in entities.fetchall():
            for line in cache.lines_of(id):
                self.add(line)

    def add(self, line: Line) -> None:
        if key := _key_of(line):
            held = self.held.setdefault(line.subject, {})
            at = line.rev.at if line.rev else line.at
            key = "" if line.value.deleted_at else key  # Deleting an entity retires its keys.
            held[key] = min(at, held.get(key, at))

    def newest(self, entity: str) -> str:
        return max(self.held[entity], key=lambda key: self.held[entity][key])

    def valid_at(self, entity: str, at: str) -> list[str]:
        """Keys not yet replaced by then. A key still signs the line that replaces it."""
        held = self.held.get(entity, {})
        return [key for key in held if not any(held[key] < later < at for later in held.values())]


class Signatures:
    def __init__(self, required: bool, given_key: str | None) -> None:
        self._required = required
        self._given_key = given_key

    def seal(self, cache: Projection, drafts: list[tuple[Record, Revision]]) -> list[Line]:
        ring = _Keyring(cache)
        found: dict[str, str | None] = {}
        lines = []
        holders = {id: ring.newest(id) for id in ring.held} or {
            record["id"]: record["publicKey"] for record, _ in drafts if record.get("publicKey")
        }
        for record, revision in drafts:
            actor = revision.actor
            signers = {actor: holders[actor]} if actor in holders else holders
            for signer, public in signers.items():
                if public not in found:
                    found[public] = keys.private_key_for(public, self._given_key)
                if private := found[public]:
                    start = unsealed(record, msgspec.structs.replace(revision, signer=signer))
                    lines.append(seal(start, keys.sign(private, start)))
                    break
            else:
                lines.append(seal(unsealed(record, revision)))
        if objections := self._judge(ring, lines):
            reason = next(iter(objections.values()))
            raise StoneforgeError(
                ErrorCode.SIGNATURE_REQUIRED,
                f"This write would be refused by every clone. {reason} Pass --sign-key-file, act "
                "as an entity whose key is on this machine, or make one: `sf identity keygen`.",
            )
        return lines

    def objections(self, cache: Projection, lines: list[Line]) -> dict[str, str]:
        if not lines:
            return {}
        ring = _Keyring(cache)
        objections = self._judge(ring, lines)
        doubted: dict[str, list[Line]] = {
            line.subject: [] for line in lines if line.digest in objections
        }
        for line in lines:
            if line.subject in doubted:
                doubted[line.subject].append(line)
        for subject, arriving in doubted.items():
            for line in _history_of_signed([*cache.lines_of(subject), *arriving], objections):
                if _key_of(line) in (None, *ring.held.get(subject, ())):
                    objections.pop(line.digest, None)
        return objections

    def _judge(self, ring: _Keyring, lines: list[Line]) -> dict[str, str]:
        # Keys first, oldest first, and again while any gets in: one may vouch for another.
        waiting = sorted(
            filter(_key_of, lines), key=lambda k: (k.rev.at if k.rev else k.at, k.hash)
        )
        while True:
            refused = []
            for line in waiting:
                if self._objection(ring, line):
                    refused.append(line)
                else:
                    ring.add(line)
            if len(refused) == len(waiting):
                break
            waiting = refused
        judged = (*waiting, *(line for line in lines if not _key_of(line)))
        return {line.digest: reason for line in judged if (reason := self._objection(ring, line))}

    def _objection(self, ring: _Keyring, line: Line) -> str | None:
        rev, key, held = line.rev, _key_of(line), ring.held.get(line.subject)
        if held and key and key not in held and (rev and rev.signer) != line.subject:
            return f"Only {line.subject} can sign a change of its own key."
        if not (rev and rev.signature and rev.signer):
            return "The line is not signed, and must be." if self._required else None
        if rev.signer != rev.actor and min(ring.held.get(rev.actor, {"": "~"}).values()) < rev.at:
            return f"{rev.actor} has a key, but the line is signed by {rev.signer}."
        candidates = ring.valid_at(rev.signer, rev.at)
        if key and not ring.held and rev.signer == line.subject:
            candidates = [key]
        if not candidates:
            return f"The line is signed by {rev.signer}, who has no key here."
        if line.edited or not any(
            keys.verify(k, rev.signature, line.signed_bytes) for k in candidates
        ):
            return f"The signature is not {rev.signer}'s: the line is forged, or was edited."
        return None


def _history_of_signed(lines: list[Line], objections: dict[str, str]) -> list[Line]:
    """A signature covers the hashes of a line's parents, and so all that came before it."""
    whole = {line.hash: line for line in lines if not line.edited}
    found = [k for k in lines if k.rev and k.rev.signature and k.digest not in objections]
    for line in found:
        found += [
            whole.pop(hash) for hash in (line.rev.parents if line.rev else ()) if hash in whole
        ]
    return found


def _key_of(line: Line) -> str | None:
    return line.value.public_key if isinstance(line.value, Entity) else None
