"""The one exception that users may see, and the exit code of each kind."""

_INVALID = {"TITLE_TOO_LONG", "MISSING_REQUIRED_FIELD", "AMBIGUOUS_ID"}
_SIGNATURE_FAULTS = {"INVALID_SIGNATURE", "INVALID_PUBLIC_KEY"}
_EXIT_CODES = {
    "INVALID_ARGUMENTS": 2,
    "INVALID_PARENT": 1,
    "ACTOR_NOT_FOUND": 1,
    "IMMUTABLE": 5,
    "MEMBER_REQUIRED": 5,
    "PERMISSION_DENIED": 5,
    **dict.fromkeys(_INVALID, 4),
    **dict.fromkeys(_SIGNATURE_FAULTS, 1),
}


class StoneforgeError(Exception):
    """`code` is for programs. `message` says what happened, where, and what to do next."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message

    @property
    def exit_code(self) -> int:
        """2 for bad arguments, 3 not found, 4 invalid, 5 not permitted, otherwise 1."""
        if self.code in _EXIT_CODES:
            return _EXIT_CODES[self.code]
        if self.code.endswith("NOT_FOUND"):
            return 3
        return 4 if self.code.startswith("INVALID_") else 1
