"""Reads the settings from a YAML file and the environment. A mistake is named, but never its value."""

import difflib
import os
import re
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from pydantic_settings import SettingsError

from summbot.chat import UserError
from summbot.config import PREFIX, Settings

MAX_FILE_BYTES = 1_000_000
MAX_VALUES = 100_000


def load_settings(path: Path | None) -> Settings:
    """With no path, the environment and the defaults alone."""
    values = read_file(path) if path else {}
    for key in values.keys() - Settings.model_fields.keys():
        raise UserError(f"{path}: {_unknown([key])}")
    _check_environment()
    try:
        return Settings(**values)
    except ValidationError as error:
        raise UserError("Wrong settings. " + " ".join(map(_explain, error.errors()))) from None
    except SettingsError as error:
        raise UserError(f"Check the {PREFIX} variables: {error}.") from None


def require_platform(settings: Settings) -> None:
    if not (settings.slack or settings.matrix):
        raise UserError(
            "No platform is set up. Run `summbot init`, or fill in `slack` or `matrix` in the file that"
            " --config names."
        )


def read_file(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise UserError(f"{path} is over 1 MB, too large for a config file.")
        document = yaml.compose(content, yaml.SafeLoader)
        values = _plain(document, path, 0, count()) if document else None
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Make one with `summbot init`.") from None
    except yaml.MarkedYAMLError as error:  # Its own text quotes the line, which may hold a secret.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UserError(
            f"{path} is not valid YAML at or just before line {line}. Indent with spaces, put a space after"
            " each colon, and quote values that begin with @, !, # or *."
        ) from None
    except (yaml.YAMLError, RecursionError):
        raise UserError(f"{path} is not readable as YAML. Save it as UTF-8 text.") from None
    if not isinstance(values, dict | None):
        raise UserError(f"{path} must hold `key: value` lines, as config.example.yaml does.")
    return values or {}


def _plain(node: yaml.Node, path: Path, depth: int, seen: Iterator[int]) -> Any:
    """Keep values as typed: YAML itself would turn the password 0123 into 83, and lose a repeated key."""
    where = f"{path}, line {node.start_mark.line + 1}"
    if next(seen) > MAX_VALUES:  # An alias counts each time that it is used.
        raise UserError(f"{path} holds more than {MAX_VALUES:,} values, too many for a config file.")
    if node.tag.startswith("!"):
        raise UserError(f"{where}: put quotes around text that begins with !.")
    if isinstance(node, yaml.ScalarNode):
        return None if node.tag.endswith(":null") else node.value or None
    if depth > 3:
        raise UserError(f"{where}: no setting is nested this deeply.")
    if isinstance(node, yaml.SequenceNode):
        if not all(isinstance(item, yaml.ScalarNode) for item in node.value):
            raise UserError(f"{where}: a list may hold only plain values.")
        return [_plain(item, path, depth + 1, seen) for item in node.value]
    values = {}
    for key_node, value_node in node.value:
        key = str(_plain(key_node, path, depth + 1, seen)).lower()
        if key in values:
            raise UserError(f"{where}: {_name([key])} is set twice. Keep one.")
        values[key] = _plain(value_node, path, depth + 1, seen)
    return {key: value for key, value in values.items() if value is not None} or None


def _keys(model: type[BaseModel] = Settings) -> Iterator[str]:
    for name, field in model.model_fields.items():
        yield name
        for kind in (field.annotation, *get_args(field.annotation)):
            if name != "rooms" and isinstance(kind, type) and issubclass(kind, BaseModel):
                yield from (f"{name}.{key}" for key in _keys(kind))


def _check_environment() -> None:
    """pydantic-settings passes over a variable whose first part it does not know."""
    known = [PREFIX + key.upper().replace(".", "__") for key in _keys()]
    for variable in map(str.upper, os.environ):
        section, nested, _ = variable.removeprefix(PREFIX).lower().partition("__")
        if variable.startswith(PREFIX) and section not in Settings.model_fields:
            close = difflib.get_close_matches(variable, known, 1, 0.9)
            if close or nested:
                hint = f"Did you mean {close[0]}?" if close else "See config.example.yaml."
                raise UserError(f"The environment variable {variable} is not a setting. {hint}")


def _name(location: list[str]) -> str:
    # In `password:secret: x` the secret has become part of the key.
    return ".".join([*location[:-1], re.split(r"[:=\s]", location[-1])[0][:40]])


def _unknown(location: list[str]) -> str:
    close = difflib.get_close_matches(_name(location), list(_keys()), 1)
    hint = f"Did you mean {close[0]}?" if close else "See config.example.yaml."
    return f"{_name(location)} is not a setting. {hint}"


def _explain(error: ErrorDetails) -> str:
    location = [str(part) for part in error["loc"]]
    if error["type"] == "extra_forbidden":
        return _unknown(location)
    if error["type"] == "missing":
        return f"{_name(location)} is missing."
    if error["type"] in ("model_type", "dict_type"):
        return f"{_name(location)} must hold indented `key: value` lines."
    reason = error["msg"].removeprefix("Value error, ")
    return f"{_name(location)}: {reason}." if location else f"{reason.capitalize()}."
