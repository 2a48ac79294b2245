"""Element ids. They are random, so clones that never talk do not collide."""

import os
import re

OPERATOR = "el-0000"
ID_PATTERN = r"el-[0-9a-z]{3,8}(?:\.[1-9][0-9]*){0,3}"
_ALPHABET = "0123456789abcdefghijklmnopqrstuvwxyz"


def random_token(length: int = 8) -> str:
    number = int.from_bytes(os.urandom(length))
    return "".join(_ALPHABET[number // 36**place % 36] for place in range(length))


def new_id() -> str:
    return f"el-{random_token()}"


def is_id(text: str) -> bool:
    return re.fullmatch(ID_PATTERN, text) is not None


def typed_id(text: str) -> str:
    """An id or id prefix as a person typed it: in any case, with or without `el-`."""
    return "el-" + text.strip().lower().removeprefix("el-")
