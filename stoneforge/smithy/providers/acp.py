"""Any agent that speaks the Agent Client Protocol. OpenCode gets a session that knows more."""

from pathlib import Path

from stoneforge.smithy.providers.acp_session import AcpSession
from stoneforge.smithy.providers.base import program_path
from stoneforge.smithy.providers.opencode import OpenCodeSession
from stoneforge.smithy.providers.session import Host, Provider, SessionSpec


def _is_opencode(provider: Provider) -> bool:
    return provider.name == "opencode" or Path(provider.argv[0]).stem == "opencode"


async def preflight(spec: SessionSpec) -> None:
    """The protocol has no way to ask about a login short of opening a session."""
    install = OpenCodeSession.install if _is_opencode(spec.provider) else None
    program_path(spec.provider.argv[0], spec, install)


def interactive_argv(provider: Provider, conversation_id: str) -> list[str] | None:
    return [provider.argv[0], f"--session={conversation_id}"] if _is_opencode(provider) else None


def open_session(spec: SessionSpec, host: Host) -> AcpSession:
    return (OpenCodeSession if _is_opencode(spec.provider) else AcpSession)(spec, host)
