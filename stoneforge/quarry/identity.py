"""`Quarry.identity`: making keys, and signing what was written before they were required."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec import Struct

from stoneforge.core.elements import Entity, EntityType
from stoneforge.core.errors import ErrorCode, StoneforgeError
from stoneforge.core.fold import fold
from stoneforge.core.ids import OPERATOR
from stoneforge.quarry import keys
from stoneforge.quarry.signatures import Signatures
from stoneforge.storage.draft import Draft, Edit
from stoneforge.storage.projection import lines_of
from stoneforge.storage.store import Store

if TYPE_CHECKING:
    from stoneforge.quarry.api import Quarry


class NewKey(Struct, frozen=True, rename="camel"):
    entity: str
    public_key: str
    private_key_file: str
    registered: bool
    """False if this machine may not register it: a teammate whose key is in use must."""


class Identity:
    def __init__(self, quarry: Quarry) -> None:
        self._quarry = quarry

    async def keygen(self, entity_id: str | None = None) -> NewKey:
        """Make a key for an entity, keep the private half, and register the public one."""
        quarry, id = self._quarry, entity_id or self._quarry.actor
        new_operator = id == OPERATOR and not await quarry.find(OPERATOR, deleted=True)
        id = id if new_operator else (await quarry.get(id, Entity)).id
        private = keys.generate()
        public, path = keys.public_key(private), keys.keep(private)
        try:
            async with quarry.write(id) as batch:
                if new_operator:
                    await batch.create(Entity(id=id, name="operator", entity_type=EntityType.HUMAN))
                await batch.update(id, public_key=public)
        except StoneforgeError as error:
            if error.code != ErrorCode.SIGNATURE_REQUIRED:
                raise
            return NewKey(id, public, str(path), registered=False)
        return NewKey(id, public, str(path), registered=True)

    async def endorse(self) -> int:
        """Sign the present state of all that is unsigned, so that a fresh clone will accept it."""
        quarry = self._quarry
        notary = Signatures(required=True, given_key=quarry.settings.sign_key)
        return await quarry.engine.exclusively(lambda store: _endorse(store, quarry.actor, notary))


def unsigned(store: Store) -> list[str]:
    """The elements and edges whose latest line has no signature."""
    rows = store.db.execute("SELECT subject, signed, max(offset) FROM lines GROUP BY subject")
    return [subject for subject, signed, _ in rows if not signed]


def _endorse(store: Store, actor: str, notary: Signatures) -> int:
    draft = Draft(store)
    for subject in unsigned(store):
        state = fold(lines_of(store.db, store.journal, subject))
        draft.edits.append(Edit(state.value, state.record, actor, restate=True))
    draft.commit(notary)
    return len(draft.edits)
