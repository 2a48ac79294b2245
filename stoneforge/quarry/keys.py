"""Ed25519 keys in upstream's encodings, and the private ones kept for the user."""

import base64
import os
from functools import lru_cache
from hashlib import sha256
from pathlib import Path

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from stoneforge.core.errors import ErrorCode, StoneforgeError
from stoneforge.storage.workspace import user_state_dir


def generate() -> str:
    """A new private key, as PKCS#8 in base64."""
    encoding, layout = serialization.Encoding.DER, serialization.PrivateFormat.PKCS8
    key = Ed25519PrivateKey.generate()
    return _text(key.private_bytes(encoding, layout, serialization.NoEncryption()))


def public_key(private_key: str) -> str:
    return _text(_load(private_key).public_key().public_bytes_raw())


def sign(private_key: str, data: bytes) -> str:
    return _text(_load(private_key).sign(data))


def verify(public_key: str, signature: str, data: bytes) -> bool:
    try:
        key = Ed25519PublicKey.from_public_bytes(base64.b64decode(public_key))
        key.verify(base64.b64decode(signature), data)
    except (InvalidSignature, ValueError):
        return False
    return True


def keep(private_key: str) -> Path:
    path = _path(public_key(private_key))
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
        file.write(private_key + "\n")
    return path


def private_key_for(public: str, given: str | None = None) -> str | None:
    """The matching private key: the one given, the environment's, or one that we keep."""
    for key in (given, _from_environment()):
        if key and public_key(key) == public:
            return key
    return _read(path) if (path := _path(public)).is_file() else None


def _from_environment() -> str | None:
    file = os.environ.get("STONEFORGE_SIGN_KEY_FILE")
    return os.environ.get("STONEFORGE_SIGN_KEY") or (_read(Path(file)) if file else None)


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig").strip()
    except (OSError, UnicodeDecodeError) as error:
        raise StoneforgeError(
            ErrorCode.INVALID_INPUT, f"Cannot read the key {path}: {error}"
        ) from None


def _path(public: str) -> Path:
    return user_state_dir() / "keys" / f"{sha256(public.encode()).hexdigest()[:32]}.key"


@lru_cache(maxsize=8)
def _load(private_key: str) -> Ed25519PrivateKey:
    try:
        key = serialization.load_der_private_key(base64.b64decode(private_key), None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise StoneforgeError(
            ErrorCode.INVALID_INPUT, "The signing key is not Ed25519 PKCS#8 in base64."
        )
    return key


def _text(data: bytes) -> str:
    return base64.b64encode(data).decode()
