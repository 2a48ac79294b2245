"""Any program as an agent: the prompt goes to its stdin, and exit code 0 means complete."""

import asyncio
import codecs

from stoneforge.smithy.processes import Tree
from stoneforge.smithy.providers.base import (
    BaseSession,
    first_of,
    program_path,
)
from stoneforge.smithy.providers.session import (
    Failed,
    FailureKind,
    Host,
    Provider,
    SessionFailure,
    SessionSpec,
    Started,
    Text,
    TurnEnded,
)

MOST_OUTPUT = 2_000_000
LAST_WORDS = 2_000
TRY_LATER = 75
"""EX_TEMPFAIL, by which a program says that it is rate limited."""


async def preflight(spec: SessionSpec) -> None:
    program_path(spec.provider.argv[0], spec)


def interactive_argv(provider: Provider, conversation_id: str) -> list[str] | None:
    return None


def open_session(spec: SessionSpec, host: Host) -> "CommandSession":
    return CommandSession(spec, host)


class CommandSession(BaseSession):
    def __init__(self, spec: SessionSpec, host: Host) -> None:
        super().__init__(spec, host)
        self._interrupted = asyncio.Event()

    async def run(self) -> None:
        spec = self.spec
        program, *arguments = spec.provider.argv
        path = program_path(program, spec)
        tree = await self.spawn([path, *arguments], {}, separate_stderr=False)
        self.emit(Started())
        tree.stdin.write("\n\n".join(filter(None, [spec.instructions, spec.prompt])).encode())
        tree.stdin.close()
        async with asyncio.TaskGroup() as group:
            output = group.create_task(self._relay(tree))
            await first_of(tree.exited(), self._interrupted.wait())
            await tree.end()
        last_words = output.result().strip()
        if self._interrupted.is_set() or await tree.exited() == 0:
            self.emit(TurnEnded(last_words, interrupted=self._interrupted.is_set()))
        elif await tree.exited() == TRY_LATER:
            message = last_words.rpartition("\n")[2] or f"{spec.provider.name} is rate limited."
            raise SessionFailure(Failed(FailureKind.RATE_LIMIT, message))
        else:
            message = (await self.crashed()).message
            raise SessionFailure(Failed(FailureKind.CRASH, f"{message}\n{last_words}".strip()))

    async def _relay(self, tree: Tree) -> str:
        """Emit the output a few lines at a time, and return the last of it."""
        decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        total, tail, partial = 0, "", ""
        while chunk := await tree.stdout.read(1 << 14):
            text = decoder.decode(chunk)
            tail = (tail + text)[-LAST_WORDS:]
            if total <= MOST_OUTPUT:
                lines, _, partial = (partial + text).rpartition("\n")
                if len(partial) > LAST_WORDS:
                    lines, partial = f"{lines}\n{partial}".lstrip("\n"), ""
                if lines:
                    self.emit(Text(lines))
                total += len(chunk)
                if total > MOST_OUTPUT:
                    self.emit(Text(f"[Output past {MOST_OUTPUT:,} bytes is left out.]"))
                    partial = ""
        if rest := tail if total > MOST_OUTPUT else partial:
            self.emit(Text(rest))
        return tail

    async def send(self, text: str, message_id: str | None = None) -> None:
        """Its stdin is closed, so the message stays unconsumed."""

    async def interrupt(self) -> None:
        self._interrupted.set()
