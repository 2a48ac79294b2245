"""Every configuration key. The loader, the manual and editor completion derive from this file."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

MINUTE, HOUR, DAY = 60.0, 3600.0, 86400.0

# Durations are seconds here, and `90s` or `10m` in a file. Only upstream's keys take a bare number
# (of milliseconds): on the others it would be taken for seconds, so it is refused.
Duration = Annotated[float, Meta(gt=0, extra={"duration": "unit"})]
UpstreamDuration = Annotated[float, Meta(ge=0, extra={"duration": "milliseconds"})]
Argv = Annotated[tuple[str, ...], Meta(extra={"argv": True})]
Count = Annotated[int, Meta(ge=1)]
Dollars = Annotated[float, Meta(gt=0)]


def _about(description: str) -> Meta:
    return Meta(description=description)


_UNUSED = Meta(description="Accepted for upstream's files; has no effect.", extra={"unused": True})


class ProviderConfig(Struct, frozen=True):
    command: Annotated[
        Argv, _about("Any program. It runs in the worktree with the prompt on standard input.")
    ] = ()
    acp: Annotated[Argv, _about("A program that speaks the Agent Client Protocol.")] = ()
    executable: Annotated[str | None, _about("Path of a built-in provider's program.")] = None
    model: Annotated[str | None, _about("Model to use with this provider.")] = None
    env: Annotated[dict[str, str], _about("Extra environment variables for the agent.")] = {}


class DispatchConfig(Struct, frozen=True):
    max_workers: Annotated[Count, _about("Agents that work at once.")] = 3
    max_attempts: Annotated[Count, _about("Tries for a task and its fixes together.")] = 3
    silence_timeout: Annotated[Duration, _about("Stop an agent that is silent this long.")] = (
        15 * MINUTE
    )
    session_timeout: Annotated[Duration, _about("Longest time for one session.")] = 2 * HOUR
    permission_timeout: Annotated[
        Duration, _about("Park an unanswered permission request after this long.")
    ] = 10 * MINUTE
    max_awaiting_review: Annotated[
        Count, _about("Start nothing new while this many tasks await review.")
    ] = 10


class BudgetConfig(Struct, frozen=True):
    task_usd: Annotated[Dollars, _about("Dollars for one task and its fixes.")] = 10.0
    day_usd: Annotated[Dollars, _about("Dollars for one day.")] = 100.0
    task_tokens: Annotated[Count, _about("Tokens for one task, where no cost is reported.")] = (
        20_000_000
    )
    day_tokens: Annotated[Count, _about("Tokens for one day, where no cost is reported.")] = (
        200_000_000
    )


class SandboxConfig(Struct, frozen=True):
    enabled: Annotated[bool, _about("Confine agents with their provider's sandbox.")] = True
    domains: Annotated[tuple[str, ...], _about("Hosts that agents may reach.")] = ()
    writable: Annotated[
        tuple[str, ...], _about("Paths outside the worktree that agents may write to.")
    ] = ()


class WorktreeConfig(Struct, frozen=True):
    setup: Annotated[str | None, _about("Shell command that prepares a new worktree.")] = None
    setup_timeout: Annotated[Duration, _about("Longest time for the setup command.")] = 10 * MINUTE


class MergeConfig(Struct, frozen=True):
    test_command: Annotated[
        str | None, _about("Shell command that must pass before a change lands.")
    ] = None
    test_timeout: Annotated[Duration, _about("Longest time for one test run.")] = 10 * MINUTE
    target_branch: Annotated[
        str | None, _about("Branch to land on. Unset: the one checked out at acceptance.")
    ] = None
    strategy: Annotated[
        Literal["squash", "merge"], _about("One commit for a task, or a merge commit.")
    ] = "squash"
    mode: Annotated[
        Literal["local", "pr"], _about("Land on the local branch, or open a pull request.")
    ] = "local"
    push: Annotated[bool, _about("Push the target branch as part of landing.")] = False
    remote: Annotated[str | None, _about("Remote to fetch from and push to.")] = None
    require_approval: Annotated[
        bool | None, _about("Wait for your review of each change. Unset: asked with trust.")
    ] = None
    auto_merge: Annotated[bool, _about("Land a change as soon as it may land.")] = True
    auto_cleanup: Annotated[bool, _about("Remove a task's worktree once it has landed.")] = True
    delete_branch: Annotated[bool, _about("Delete a task's branch once it has landed.")] = True
    branch_template: Annotated[str, _about("Name of a task's branch, from {id} and {slug}.")] = (
        "agent/{id}-{slug}"
    )
    reviewer: Annotated[
        str | None, _about("Name of a merge steward that reads each change before it lands.")
    ] = None
    protected_paths: Annotated[
        tuple[str, ...], _about("More patterns of paths whose change always needs approval.")
    ] = ()
    hook_timeout: Annotated[Duration, _about("Longest time for git hooks and commit signing.")] = (
        5 * MINUTE
    )
    poll_interval: Annotated[
        Duration, _about("How often to ask about a pull request, or retry a remote.")
    ] = 30.0


class NotifyConfig(Struct, frozen=True):
    command: Annotated[str | None, _about("Shell command to run when something needs you.")] = None


class AgentsConfig(Struct, frozen=True):
    permission_model: Annotated[
        Literal["restricted", "unrestricted"],
        _about("Whether agents ask before they act outside the sandbox."),
    ] = "restricted"
    allowed_bash_commands: Annotated[
        tuple[str, ...], _about("Shell commands that agents may run without asking.")
    ] = ()


class WorkflowConfig(Struct, frozen=True):
    preset: Annotated[
        Literal["auto", "review", "approve"] | None,
        _about("Defaults for the merge and permission keys; a key set beside it wins."),
    ] = None


class SyncConfig(Struct, frozen=True):
    auto_export: Annotated[bool, _about("Append to the sync files after every write.")] = True
    export_debounce: Annotated[UpstreamDuration, _UNUSED] = 5 * MINUTE
    elements_file: Annotated[str, _UNUSED] = "elements.jsonl"
    dependencies_file: Annotated[str, _UNUSED] = "dependencies.jsonl"


class PlaybooksConfig(Struct, frozen=True):
    paths: Annotated[
        tuple[str, ...], _about("Folders of playbook files, relative to .stoneforge/.")
    ] = ("playbooks", "~/.stoneforge/playbooks")


class IdentityConfig(Struct, frozen=True):
    mode: Annotated[
        Literal["soft", "hybrid", "cryptographic"],
        _about("Trust any named actor, check the signatures present, or require them."),
    ] = "soft"
    time_tolerance: Annotated[
        UpstreamDuration, _about("Oldest signature that `sf identity verify` accepts.")
    ] = 5 * MINUTE


class TombstoneConfig(Struct, frozen=True):
    ttl: Annotated[UpstreamDuration, _UNUSED] = 30 * DAY
    min_ttl: Annotated[UpstreamDuration, _UNUSED] = 7 * DAY


class PluginsConfig(Struct, frozen=True):
    packages: Annotated[tuple[str, ...], _UNUSED] = ()


class ExternalSyncConfig(Struct, frozen=True):
    enabled: Annotated[bool, _UNUSED] = False
    auto_link: Annotated[bool, _UNUSED] = False
    poll_interval: Annotated[UpstreamDuration, _UNUSED] = MINUTE
    conflict_strategy: Annotated[str, _UNUSED] = "last_write_wins"
    default_direction: Annotated[str, _UNUSED] = "bidirectional"
    auto_link_provider: Annotated[str | None, _UNUSED] = None
    auto_link_document_provider: Annotated[str | None, _UNUSED] = None


class Config(Struct, frozen=True):
    name: Annotated[str | None, _about("Name of the workspace.")] = None
    actor: Annotated[str | None, _about("Entity that your writes are recorded under.")] = None
    base_branch: Annotated[
        str | None, _about("Branch on which the sync files are imported without asking.")
    ] = None
    database: Annotated[str, _about("Upstream's database, which is only ever read.")] = (
        "stoneforge.db"
    )
    demo_mode: Annotated[bool, _UNUSED] = False
    provider: Annotated[str, _about("claude-code, codex, opencode, or a name from providers.")] = (
        "claude-code"
    )
    model: Annotated[str | None, _about("Model for agents. Unset: the provider's own.")] = None
    providers: Annotated[
        dict[str, ProviderConfig], _about("Your own providers, and settings for built-in ones.")
    ] = {}
    dispatch: Annotated[DispatchConfig, _about("How many agents run, and for how long.")] = (
        DispatchConfig()
    )
    budget: Annotated[BudgetConfig, _about("Limits on spending.")] = BudgetConfig()
    sandbox: Annotated[SandboxConfig, _about("What agents may reach.")] = SandboxConfig()
    worktree: Annotated[WorktreeConfig, _about("How a worktree is prepared.")] = WorktreeConfig()
    merge: Annotated[MergeConfig, _about("How changes are tested and landed.")] = MergeConfig()
    notify: Annotated[NotifyConfig, _about("How you are called.")] = NotifyConfig()
    agents: Annotated[AgentsConfig, _about("What agents may do unasked.")] = AgentsConfig()
    workflow: Annotated[WorkflowConfig, _about("Presets.")] = WorkflowConfig()
    sync: Annotated[SyncConfig, _about("The files that git shares.")] = SyncConfig()
    playbooks: Annotated[PlaybooksConfig, _about("Where playbooks are.")] = PlaybooksConfig()
    identity: Annotated[IdentityConfig, _about("Signatures on writes.")] = IdentityConfig()
    tombstone: Annotated[TombstoneConfig, _UNUSED] = TombstoneConfig()
    plugins: Annotated[PluginsConfig, _UNUSED] = PluginsConfig()
    external_sync: Annotated[ExternalSyncConfig, _UNUSED] = ExternalSyncConfig()


PRESETS: dict[str, dict[str, object]] = {
    name: {
        "merge": {"auto_merge": not ask, "target_branch": target, "require_approval": ask},
        "agents": {"permission_model": "restricted" if ask else "unrestricted"},
    }
    for name, target, ask in [
        ("auto", None, False),
        ("review", "stoneforge/review", False),
        ("approve", None, True),
    ]
}
