"""Stack the defaults, the two files, the environment and the flags into one Config."""

import contextlib
import io
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from stoneforge.core.errors import StoneforgeError
from stoneforge.quarry.config import schema
from stoneforge.quarry.config.schema import PRESETS, Config

FILE = "config.yaml"
LOCAL_FILE = "config.local.yaml"
MAX_FILE_BYTES = 5_000_000
_PREFIX = "STONEFORGE_"
_NOT_KEYS = {f"{_PREFIX}{name}" for name in ("ROOT", "CONFIG", "SIGN_KEY", "SIGN_KEY_FILE")}


class Layer(NamedTuple):
    source: str
    values: dict[str, Any]


def load_config(
    directory: Path | None,
    *,
    overrides: Mapping[str, str] | None = None,
    environ: Mapping[str, str] | None = None,
    cache_dir: Path | None = None,
) -> Config:
    """Load the configuration of a `.stoneforge` directory, which need not exist.

    `overrides` are flags, as dotted keys and their text. With a private `cache_dir`, a file whose
    text is unchanged is not parsed again, which saves importing YAML.
    """
    merged: dict[str, Any] = {}
    for layer in load_layers(directory, overrides=overrides, environ=environ, cache_dir=cache_dir):
        merged = _over(merged, layer.values)
    return msgspec.convert(merged, Config) if merged else Config()


def load_layers(
    directory: Path | None,
    *,
    overrides: Mapping[str, str] | None = None,
    environ: Mapping[str, str] | None = None,
    cache_dir: Path | None = None,
) -> Iterator[Layer]:
    """Each source of values, weakest first. A preset lies just under the source that names it."""
    environ = os.environ if environ is None else environ
    files = config_files(directory, environ)
    layers = [Layer(file.name, _file_values(file, cache_dir)) for file in files]
    for layer in (*layers, *_typed_layers(environ, overrides or {})):
        if preset := layer.values.get("workflow", {}).get("preset"):
            yield Layer(f"preset {preset}", PRESETS[preset])
        yield layer


def config_files(directory: Path | None, environ: Mapping[str, str] = os.environ) -> list[Path]:
    files = [directory / FILE, directory / LOCAL_FILE] if directory else []
    if chosen := environ.get(f"{_PREFIX}CONFIG"):
        if not Path(chosen).is_file():
            raise StoneforgeError("NOT_FOUND", f"{_PREFIX}CONFIG names {chosen}, which is missing")
        files[:1] = [Path(chosen)]
    return files


def read_text(file: Path) -> str:
    """A file that people edit. A missing one is empty."""
    try:
        with file.open("rb") as stream:
            data = stream.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise StoneforgeError("INVALID_INPUT", f"{file}:1: the file is over the limit of 5 MB")
        return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
    except FileNotFoundError:
        return ""
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        message = f"{file}:{line}: the file is not UTF-8; save it with that encoding"
        raise StoneforgeError("INVALID_INPUT", message) from None
    except OSError as error:
        raise StoneforgeError("INVALID_INPUT", f"Cannot read {file}: {error.strerror}") from None


def _file_values(file: Path, cache_dir: Path | None) -> dict[str, Any]:
    text = read_text(file)
    if all(line.lstrip()[:1] in ("", "#") for line in text.splitlines()):
        return {}
    cache = cache_dir / f"{file.name}.json" if cache_dir else None
    # The schema's own timestamp keeps a reading from outliving the rules that made it.
    stamp = [text, os.stat(schema.__file__).st_mtime_ns]
    if cache:
        with contextlib.suppress(OSError, ValueError):
            seen, values = msgspec.json.decode(cache.read_bytes(), type=tuple[Any, dict[str, Any]])
            if seen == stamp:
                return dict(values)

    from stoneforge.quarry.config.text import read_config_text

    reading = read_config_text(text)
    reading.require_clean(file)
    if cache:
        with contextlib.suppress(OSError):
            draft = cache.with_suffix(f".{os.getpid()}")
            draft.touch(mode=0o600)
            draft.write_bytes(msgspec.json.encode([stamp, reading.values]))
            draft.replace(cache)
    return reading.values


def _typed_layers(environ: Mapping[str, str], overrides: Mapping[str, str]) -> Iterator[Layer]:
    variables = [name for name in environ if name.startswith(_PREFIX) and name not in _NOT_KEYS]
    if not variables and not overrides:
        return
    from stoneforge.quarry.config.keys import all_keys, find_key

    keys = {_PREFIX + "_".join(key.path).upper(): key for key in all_keys() if not key.is_section}
    keys[f"{_PREFIX}DB"] = find_key("database")
    given = [(name, keys[name], environ[name]) for name in variables if name in keys]
    given += [("flag", find_key(name), text) for name, text in overrides.items()]
    for source, key, text in given:
        if text:
            values: Any = key.parse(text, f"{source}: ")
            for word in reversed(key.path):
                values = {word: values}
            yield Layer(source, values)


def _over(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    return under | {
        name: _over(under.get(name, {}), value) if isinstance(value, dict) else value
        for name, value in over.items()
    }
