"""Who you are, and the keys that sign your writes."""

import hashlib
import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal

from stoneforge.core import timestamps
from stoneforge.core.elements import Entity
from stoneforge.core.errors import StoneforgeError
from stoneforge.core.ids import OPERATOR
from stoneforge.operations.context import Context
from stoneforge.operations.fields import about
from stoneforge.operations.roles import READERS
from stoneforge.operations.table import Params, Result, invoke, operation
from stoneforge.operations.wording import count
from stoneforge.quarry import entities
from stoneforge.quarry.config import load_config
from stoneforge.storage.workspace import locate

Data = Annotated[str, about("The text.")]


class Whoami(Result, frozen=True):
    id: str
    actor: str
    role: str
    identity_mode: str
    public_key: str | None


@operation("identity.whoami", roles=READERS)
async def whoami(ctx: Context, params: Params) -> Whoami:
    """Show whom your writes are recorded under."""
    entity = await ctx.quarry.find(ctx.actor, Entity)
    name, key = (entity.name, entity.public_key) if entity else (ctx.actor, None)
    return Whoami(ctx.actor, name, ctx.caller.role, ctx.quarry.config.identity.mode, key)


class Keygen(Params, frozen=True):
    entity: Annotated[str | None, about("Whom the key is for. Unset: you.")] = None


class Key(Result, frozen=True):
    entity: str | None
    public_key: str
    private_key_file: Path
    registered: bool


def _key(key: Key) -> str:
    if key.registered:
        use = f"It is now the key of {key.entity}."
    elif key.entity:
        use = f"Ask a teammate to run `sf identity set-key {key.entity} {key.public_key}`."
    else:
        use = "Register it with `sf identity set-key NAME KEY`."
    return f"Public key:  {key.public_key}\nPrivate key: {key.private_key_file}\n{use}"


@operation("identity.keygen", workspace=False, positional=("entity",), say=_key)
async def keygen(ctx: Context, params: Keygen) -> Key:
    """Make an Ed25519 key, keep the private half, and register the public one."""
    from stoneforge.quarry import keys

    if not locate(ctx.options.path).exists:
        private = keys.generate()
        return Key(None, keys.public_key(private), keys.keep(private), registered=False)
    api = await ctx.open()
    who = OPERATOR if params.entity == "operator" else params.entity or ctx.actor
    made = await api.identity.keygen(
        who if who == OPERATOR else (await entities.resolve(api, who)).id
    )
    return Key(made.entity, made.public_key, Path(made.private_key_file), made.registered)


class SetKey(Params, frozen=True):
    entity: Annotated[str, about("Name or id of the entity.")]
    public_key: Annotated[str, about("Its Ed25519 public key, in base64.")]


@operation("identity.set-key", positional=("entity", "public_key"), say="Set the key of {0.name}.")
async def set_key(ctx: Context, params: SetKey) -> Entity:
    """Register the public key that a teammate made."""
    async with ctx.write() as batch:
        entity = await entities.resolve(ctx.quarry, params.entity)
        return await batch.update(entity, public_key=entities.checked_key(params.public_key))


class Endorsed(Result, frozen=True):
    signed: int


@operation("identity.endorse", say=lambda done: f"Signed {count(done.signed, 'record')}.")
async def endorse(ctx: Context, params: Params) -> Endorsed:
    """Sign all that is unsigned, so that clones which require signatures accept it."""
    return Endorsed(await ctx.quarry.identity.endorse())


class Mode(Params, frozen=True):
    mode: Annotated[Literal["soft", "hybrid", "cryptographic"] | None, about("New mode.")] = None


@operation("identity.mode", workspace=False, positional=("mode",), say="{0.mode}")
async def mode(ctx: Context, params: Mode) -> Mode:
    """Show or set whether signatures are ignored, checked or required."""
    if params.mode:
        await invoke(ctx, "config.set", {"key": "identity.mode", "value": params.mode})
    return Mode(load_config(locate(ctx.options.path).directory).identity.mode)


class Text(Params, frozen=True):
    data: Data


class Digest(Result, frozen=True):
    hash: str


@operation("identity.hash", workspace=False, positional=("data",), from_file="data", say="{0.hash}")
async def digest(ctx: Context, params: Text) -> Digest:
    """Give the SHA-256 of a text."""
    return Digest(hashlib.sha256(params.data.encode()).hexdigest())


def _signed_text(actor: str, at: str, data: str) -> bytes:
    return f"{actor}|{at}|{hashlib.sha256(data.encode()).hexdigest()}".encode()


class Signed(Result, frozen=True):
    actor: str
    signed_at: str
    signature: str
    public_key: str


@operation("identity.sign", positional=("data",), from_file="data")
async def sign(ctx: Context, params: Text) -> Signed:
    """Sign a text in your name."""
    from stoneforge.quarry import keys

    me = await whoami(ctx, Params())
    private = ctx.options.sign_key or os.environ.get("STONEFORGE_SIGN_KEY")
    private = private or (me.public_key and keys.private_key_for(me.public_key))
    if not private:
        message = f"There is no private key for {me.actor}. Run `sf identity keygen`."
        raise StoneforgeError("SIGNATURE_REQUIRED", message)
    at = timestamps.now()
    signature = keys.sign(private, _signed_text(me.actor, at, params.data))
    return Signed(me.actor, at, signature, keys.public_key(private))


class Verify(Text, frozen=True):
    signature: Annotated[str, about("The signature, in base64.")]
    signed_at: Annotated[str, about("The time that came with it.")]
    public_key: Annotated[str | None, about("Unset: the registered key of --actor.")] = None


class Verdict(Result, frozen=True):
    valid: bool
    reason: str


@operation(
    "identity.verify",
    roles=READERS,
    positional=("data",),
    from_file="data",
    say="{0.reason}",
    failed=lambda verdict: not verdict.valid,
)
async def verify(ctx: Context, params: Verify) -> Verdict:
    """Check a signature that --actor made."""
    from stoneforge.quarry import keys

    signer = await whoami(ctx, Params())
    if not (public := params.public_key or signer.public_key):
        raise StoneforgeError("NO_PUBLIC_KEY", f"{signer.actor} has no key. Give --public-key.")
    text = _signed_text(signer.actor, params.signed_at, params.data)
    if not keys.verify(public, params.signature, text):
        return Verdict(False, f"That is not {signer.actor}'s signature of this text at that time.")
    age = datetime.now(UTC) - timestamps.to_datetime(timestamps.parse_time(params.signed_at))
    if abs(age.total_seconds()) > ctx.quarry.config.identity.time_tolerance:
        return Verdict(False, "The signature is genuine, but older than identity.time_tolerance.")
    return Verdict(True, f"Signed by {signer.actor}.")
