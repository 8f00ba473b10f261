"""Sign in once, and stay the same device from then on."""

import json
import os
from pathlib import Path

from summbot.chat import UserError
from summbot.config import MatrixSettings
from summbot.platforms.matrix.server import Refused, Server, SignedOut
from summbot.platforms.matrix.translate import Json, string

LOGIN_FILE = "login.json"


def make_private(folder: Path) -> None:
    folder.mkdir(0o700, parents=True, exist_ok=True)
    folder.chmod(0o700)


def read_secret(path: Path) -> dict[str, str]:
    try:
        return dict(json.loads(path.read_bytes()))
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError):
        raise UserError(f"{path} is damaged. Restore it from a backup, or delete it.") from None


def write_secret(path: Path, values: dict[str, str]) -> None:
    """Whole or not at all, and for the owner alone."""
    draft = path.with_suffix(".new")
    draft.touch(0o600)
    with draft.open("w") as file:
        json.dump(values, file)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def password_proof(settings: MatrixSettings) -> Json:
    return {
        "type": "m.login.password",
        "identifier": {"type": "m.id.user", "user": settings.user_id},
        "password": settings.password and settings.password.get_secret_value(),
    }


def _new_device_steps(settings: MatrixSettings, folder: Path) -> str:
    if settings.access_token:
        return "put the token of a new login in matrix.access_token"
    return f"delete {folder / LOGIN_FILE}, so that the bot signs in with its password as a new device"


def signed_out(settings: MatrixSettings, folder: Path) -> UserError:
    steps = _new_device_steps(settings, folder)
    return UserError(f"The homeserver does not accept the token of {settings.user_id}. To go on, {steps}.")


def keys_lost(settings: MatrixSettings, folder: Path, device: str) -> UserError:
    return UserError(
        f"The encryption keys of the bot's device {device} are missing or damaged. "
        f"Run `summbot restore --replace` to take them from a backup, or "
        f"{_new_device_steps(settings, folder)}. A new device cannot read what was encrypted for the old one."
    )


def known_token(settings: MatrixSettings, folder: Path) -> str:
    """Empty before the first login with a password."""
    if settings.access_token:
        return settings.access_token.get_secret_value()
    return read_secret(folder / LOGIN_FILE).get(settings.user_id, "")


async def sign_in(server: Server, settings: MatrixSettings, folder: Path, *, remember: bool = True) -> str:
    """Give `server` its token, and return the device's id."""
    try:
        server.token = known_token(settings, folder)
        if not server.token:
            proof = password_proof(settings) | {"initial_device_display_name": "summbot"}
            server.token = string(await server.post("login", body=proof), "access_token")
            if remember:
                write_secret(folder / LOGIN_FILE, {settings.user_id: server.token})
        account = await server.get("account", "whoami")
    except SignedOut:
        raise signed_out(settings, folder) from None
    except Refused as error:
        raise UserError(
            f"Cannot sign in as {settings.user_id}: {error}. "
            "Check matrix.homeserver, matrix.user_id and matrix.password."
        ) from None
    if (owner := string(account, "user_id")) != settings.user_id:
        raise UserError(f"The login belongs to {owner}, not {settings.user_id}. Correct matrix.user_id.")
    return string(account, "device_id")
