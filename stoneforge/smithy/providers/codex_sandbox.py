"""Codex's thread settings for a confined session."""

import os
import re
from pathlib import Path
from typing import Any

from stoneforge.smithy.providers.confinement import Paths, hiding_from_git
from stoneforge.smithy.providers.session import Failed, FailureKind, SessionFailure, SessionSpec

PROFILE = "stoneforge"


def thread_settings(spec: SessionSpec, paths: Paths, scratch: Path) -> dict[str, Any]:
    """Laid over the user's config.toml."""
    # A login shell would replace our PATH, and with it the tools that the project's tests use.
    config: dict[str, Any] = {"allow_login_shell": False}
    if not spec.sandboxed:
        asks = spec.read_only or not spec.confinement.unrestricted
        policy = "untrusted" if asks else "never"
        asking = {"approvalPolicy": policy, "approvalsReviewer": "user"}
        return {**asking, "sandbox": "danger-full-access", "config": config}
    # Claude Code closes the other worktrees' git folders by itself.
    common = spec.confinement.git_common_dir
    filesystem = {
        ":root": "read",
        **({os.path.realpath(f"{common}/worktrees"): "read"} if common else {}),
        **dict.fromkeys(paths.writable, "write"),
        **dict.fromkeys(paths.read_only, "read"),
        **{path: "deny" for path in paths.denied if Path(path).exists()},
    }
    if odd := next((path for path in filesystem if re.search(r"[*?\[\]]", path)), None):
        advice = "Rename the folder, or use another provider."
        message = f"The sandbox of Codex cannot take a path with [, ], * or ?: {odd}. {advice}"
        raise SessionFailure(Failed(FailureKind.SETUP, message))
    # The network is on even with no domain, so that tests can listen on the sandbox's own loopback.
    # It is the proxy that confines it: with that feature off, every host would be open.
    network = {
        "enabled": True,
        "allow_local_binding": True,
        "domains": dict.fromkeys(spec.confinement.domains, "allow"),
    }
    # On Linux the sandbox mounts an empty folder on each of these names that is missing.
    mounted = [f"/{n}/" for n in (".agents", ".aws", ".codex") if not Path(spec.cwd, n).exists()]
    # Not by inheritance: Codex can be set to withhold every variable with KEY in its name.
    for name, value in hiding_from_git(spec, scratch, mounted).items():
        config[f"shell_environment_policy.set.{name}"] = value
    return {
        "approvalPolicy": "never" if spec.read_only else "on-request",
        "approvalsReviewer": "user",
        "permissions": PROFILE,
        "config": {
            **config,
            "default_permissions": PROFILE,
            "permissions": {PROFILE: {"filesystem": filesystem, "network": network}},
            "features.network_proxy": True,
        },
    }
