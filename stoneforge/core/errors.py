"""The one exception that users may see, and the exit code of each kind."""

from enum import StrEnum, auto


class ErrorCode(StrEnum):
    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[str]) -> str:
        return name

    INVALID_ARGUMENTS = auto()
    INVALID_INPUT = auto()
    INVALID_ID = auto()
    AMBIGUOUS_ID = auto()
    INVALID_STATUS = auto()
    INVALID_CONTENT_TYPE = auto()
    INVALID_JSON = auto()
    INVALID_TAG = auto()
    INVALID_TIMESTAMP = auto()
    INVALID_METADATA = auto()
    INVALID_CATEGORY = auto()
    INVALID_CONFIG = auto()
    TITLE_TOO_LONG = auto()
    MISSING_REQUIRED_FIELD = auto()
    NOT_FOUND = auto()
    WORKSPACE_NOT_FOUND = auto()
    ENTITY_NOT_FOUND = auto()
    DOCUMENT_NOT_FOUND = auto()
    CHANNEL_NOT_FOUND = auto()
    PLAYBOOK_NOT_FOUND = auto()
    DEPENDENCY_NOT_FOUND = auto()
    IMMUTABLE = auto()
    MEMBER_REQUIRED = auto()
    PERMISSION_DENIED = auto()
    RATE_LIMITED = auto()
    ALREADY_EXISTS = auto()
    DUPLICATE_NAME = auto()
    DUPLICATE_DEPENDENCY = auto()
    CYCLE_DETECTED = auto()
    SYNC_CONFLICT = auto()
    CONCURRENT_MODIFICATION = auto()
    HAS_DEPENDENTS = auto()
    INVALID_PARENT = auto()
    MAX_DEPTH_EXCEEDED = auto()
    TYPE_MISMATCH = auto()
    ALREADY_IN_PLAN = auto()
    DATABASE_ERROR = auto()
    DATABASE_BUSY = auto()
    EXPORT_FAILED = auto()
    IMPORT_FAILED = auto()
    MIGRATION_FAILED = auto()
    GIT_ERROR = auto()
    INVALID_SIGNATURE = auto()
    SIGNATURE_EXPIRED = auto()
    SIGNATURE_REQUIRED = auto()
    INVALID_PUBLIC_KEY = auto()
    NO_PUBLIC_KEY = auto()
    ACTOR_NOT_FOUND = auto()


_EXIT_CODES = {
    "INVALID_ARGUMENTS": 2,
    **dict.fromkeys(("TITLE_TOO_LONG", "MISSING_REQUIRED_FIELD", "AMBIGUOUS_ID"), 4),
    **dict.fromkeys(("IMMUTABLE", "MEMBER_REQUIRED", "PERMISSION_DENIED"), 5),
    **dict.fromkeys(("INVALID_PARENT", "INVALID_SIGNATURE", "INVALID_PUBLIC_KEY"), 1),
    "ACTOR_NOT_FOUND": 1,
}


class StoneforgeError(Exception):
    """`code` is for programs. `message` says what happened, where, and what to do next."""

    def __init__(self, code: ErrorCode | str, message: str) -> None:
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
