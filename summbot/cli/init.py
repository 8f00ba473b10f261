"""`summbot init`: a few questions, and a config that its owner alone can read."""

import getpass
import os
import sys
from collections.abc import Callable
from pathlib import Path

import yaml
from pydantic import BaseModel, TypeAdapter, ValidationError

from summbot.chat import UserError
from summbot.config import PREFIX, MatrixSettings, Settings
from summbot.platforms.slack.manifest import creation_link

Check = Callable[[str], str]  # Gives the answer as it is to be kept, or raises ValueError with the remedy.

_HEADER = "# Written by summbot init. config.example.yaml lists every setting.\n"
_PLATFORMS = ("slack", "matrix", "both")
_SLACK_STEPS = """\
Slack
  1. Open this link, choose your workspace and create the app:

{link}

  2. Under Basic Information, generate an app-level token with the scope connections:write.
  3. Under OAuth & Permissions, install the app and copy its bot token.
  4. Once the bot runs, type /invite @summbot in each channel that it should read, and try /summarize.
"""
_MATRIX_STEPS = """\
Matrix
  1. Register an account for the bot alone. On Synapse, an administrator runs:
     register_new_matrix_user --config homeserver.yaml --user summbot --no-admin
  2. Use that account in no other client, because the bot makes its encryption keys.
  3. Once the bot runs, invite it to a room from an account on the same server, and try !summarize.
"""


def write_config(
    path: Path,
    *,
    slack: bool,
    matrix: bool,
    homeserver: str | None,
    user_id: str | None,
    timezone: str | None,
    data_dir: Path | None,
    force: bool,
) -> None:
    if os.path.lexists(path) and not force:
        raise UserError(f"{path} exists. Edit it, choose another with --config, or replace it with --force.")
    if not os.access(path.parent, os.W_OK):  # Said before the questions, which would be answered in vain.
        raise UserError(f"Cannot write in {path.parent.absolute()}. Choose another place with --config.")
    matrix = matrix or bool(homeserver or user_id)
    guided = not (slack or matrix)
    if guided:
        choice = _answer(None, "Slack, Matrix or both", "--slack or --matrix", _platform)
        slack, matrix = choice != "matrix", choice != "slack"
    values: dict[str, object] = {"data_dir": str(data_dir.expanduser().absolute())} if data_dir else {}
    if timezone or guided:
        zone = _setting(Settings, "timezone")
        question = "Time zone, for people whose own is unknown [UTC]"
        values["timezone"] = _answer(timezone, question, "--timezone", lambda text: zone(text or "UTC"))
    sections = {"slack": _slack()} if slack else {}
    if matrix:
        sections["matrix"] = _matrix(homeserver, user_id)
    _create(path, _HEADER + yaml.safe_dump(values | sections, sort_keys=False, width=sys.maxsize), force)

    print(f"Wrote {path}, which only you can read.")
    for section, settings in sections.items():
        for key in (key for key, value in settings.items() if not value):
            print(f"Fill in {section}.{key} there, or set {_variable(section, key)}.")


def _slack() -> dict[str, str]:
    print(_SLACK_STEPS.format(link=creation_link()), flush=True)
    return {
        "app_token": _secret("slack", "app_token", "App-level token", _token("xapp-")),
        "bot_token": _secret("slack", "bot_token", "Bot token", _token("xoxb-")),
    }


def _matrix(homeserver: str | None, user_id: str | None) -> dict[str, str]:
    print(_MATRIX_STEPS, flush=True)
    url, account = _setting(MatrixSettings, "homeserver"), _setting(MatrixSettings, "user_id")
    credential = "access_token" if os.environ.get(_variable("matrix", "access_token")) else "password"
    return {
        "homeserver": _answer(
            homeserver, "Homeserver, such as https://matrix.example.org", "--homeserver", url
        ),
        "user_id": _answer(user_id, "The bot's id, such as @summbot:example.org", "--user-id", account),
        credential: _secret("matrix", credential, "The bot's password", _password),
    }


def _secret(section: str, key: str, name: str, check: Check) -> str:
    """Never from a flag, which other users could read in the list of processes."""
    variable, question = _variable(section, key), f"{name} (not shown; Enter leaves it for later)"
    return _answer(os.environ.get(variable), question, variable, check, hidden=True)


def _answer(given: str | None, question: str, source: str, check: Check, *, hidden: bool = False) -> str:
    """A person at a terminal is asked until the answer is good."""
    while True:
        try:
            text = given or _ask(f"{question}: ", hidden)
            return check(text if hidden else text.strip())
        except UnicodeError:
            remedy = "write it in UTF-8"
        except ValidationError as error:
            remedy = error.errors()[0]["msg"].removeprefix("Value error, ")
        except ValueError as error:
            remedy = str(error)
        if given or not sys.stdin.isatty():
            raise UserError(f"{source}: {remedy}.")
        print(f"Please {remedy}.", file=sys.stderr)


def _ask(prompt: str, hidden: bool) -> str:
    """From a pipe, each answer is a line, and those after its end are empty."""
    if not sys.stdin.isatty():
        return sys.stdin.readline().removeprefix("\ufeff").rstrip("\r\n")
    if hidden:
        return getpass.getpass(prompt)
    print(prompt, end="", file=sys.stderr, flush=True)
    return input()


def _platform(text: str) -> str:
    if text.lower() not in _PLATFORMS:
        raise ValueError("choose slack, matrix or both")
    return text.lower()


def _setting(section: type[BaseModel], key: str) -> Check:
    adapter: TypeAdapter[str] = TypeAdapter(section.model_fields[key].rebuild_annotation())
    return adapter.validate_python


def _token(prefix: str) -> Check:
    def check(text: str) -> str:
        if (token := text.strip()) and not token.startswith(prefix):
            raise ValueError(f"give the token that begins with {prefix}")
        return token

    return check


def _password(text: str) -> str:
    return text.encode().decode()  # Refuses the stand-ins for bytes that were not UTF-8.


def _variable(section: str, key: str) -> str:
    return f"{PREFIX}{section}__{key}".upper()


def _create(path: Path, text: str, replace: bool) -> None:
    """Always a new file, so that no old mode, link or open reader carries over."""
    try:
        if replace:
            path.unlink(missing_ok=True)
        with open(
            path, "x", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)
        ) as file:
            file.write(text)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}. Choose another with --config.") from None
