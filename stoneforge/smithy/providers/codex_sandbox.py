"""Codex's thread settings for a confined session."""

import os
from pathlib import Path
from typing import Any

from stoneforge.smithy.providers.confinement import Paths
from stoneforge.smithy.providers.session import SessionSpec

PROFILE = "stoneforge"


def thread_settings(spec: SessionSpec, paths: Paths) -> dict[str, Any]:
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
    # The network is on even with no domain, so that tests can listen on the sandbox's own loopback.
    # It is the proxy that confines it: with that feature off, every host would be open.
    network = {
        "enabled": True,
        "allow_local_binding": True,
        "domains": dict.fromkeys(spec.confinement.domains, "allow"),
    }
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
