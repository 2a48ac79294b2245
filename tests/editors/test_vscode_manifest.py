"""What the extension declares, held level with its code and with the configuration's schema.

To rewrite the schema: python -m tests.editors.test_vscode_manifest
"""

import json
import re
from pathlib import Path

from stoneforge.quarry.config.keys import json_schema

EXTENSION = Path(__file__).parents[2] / "editors/vscode"
SCHEMA = EXTENSION / "schema/config.json"


def sources(folder):
    return "".join(path.read_text("utf-8") for path in (EXTENSION / folder).rglob("*.ts"))


def test_the_schema_of_config_yaml_is_current():
    assert json.loads(SCHEMA.read_text("utf-8")) == json_schema(), __doc__


def test_the_commands_that_are_declared_are_those_that_are_written():
    manifest = (EXTENSION / "package.json").read_text("utf-8")
    commands = json.loads(manifest)["contributes"]["commands"]
    declared = {each["command"].removeprefix("stoneforge.ui.") for each in commands}
    tables = "".join(re.findall(r"(?ms)^  return \{$.*?^  \};", sources("src/commands")))

    assert set(re.findall(r"(?m)^    (?:async )?(\w+)[:(]", tables)) == declared
    assert set(re.findall(r"stoneforge\.ui\.(\w+)", manifest)) == declared
    assert set(re.findall(r'(?:\brun\(|commandId\(|click: )"(\w+)"', sources("src"))) <= declared


def test_every_operation_that_is_called_exists():
    from stoneforge_lsp.methods.calls import commands

    called = set(re.findall(r'\.(?:call|act)\(\s*"([\w.-]+)"', sources("src")))

    assert len(called) > 30
    assert {f"stoneforge.{name}" for name in called} <= set(commands())


def test_the_lock_file_names_no_registry():
    assert '"resolved"' not in (EXTENSION / "package-lock.json").read_text("utf-8")


if __name__ == "__main__":
    SCHEMA.write_text(json.dumps(json_schema(), indent=1) + "\n", "utf-8")
