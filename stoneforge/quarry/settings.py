"""The configuration of an open store, which follows its files as they change."""

from contextlib import suppress
from pathlib import Path

from stoneforge.core.errors import StoneforgeError
from stoneforge.quarry.config import Config, load_config
from stoneforge.storage.policy import Policy
from stoneforge.storage.syncfiles import fingerprint
from stoneforge.storage.workspace import Workspace


class Settings:
    def __init__(
        self,
        workspace: Workspace,
        given: Config | None,
        database: Path | str | None,
        sign_key: str | None,
    ) -> None:
        self._workspace = workspace
        self._database = database and Path(database).resolve()
        self.sign_key = sign_key
        self._files = (
            [] if given else [str(workspace.config_file), str(workspace.local_config_file)]
        )
        self._seen = list(map(fingerprint, self._files))
        self._config = given or self._load()

    @property
    def config(self) -> Config:
        """The last good configuration: a file that is saved half edited must not stop writes."""
        if (present := list(map(fingerprint, self._files))) != self._seen:
            self._seen = present
            with suppress(StoneforgeError):
                self._config = self._load()
        return self._config

    def policy(self) -> Policy:
        config, notary = self.config, None
        if config.identity.mode != "soft":
            from stoneforge.quarry.signatures import Signatures

            notary = Signatures(config.identity.mode == "cryptographic", self.sign_key)
        database = self._database or self._workspace.directory / config.database
        return Policy(
            config.sync.auto_export, config.base_branch, database, notary, bool(self._database)
        )

    def _load(self) -> Config:
        return load_config(self._workspace.directory, cache_dir=self._workspace.private_dir)
