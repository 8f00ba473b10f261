"""What `summbot doctor` asks of Matrix. No key and no file is changed, so the bot may be running."""

import sqlite3
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from pathlib import Path

from summbot.cards import TryLater, Undeliverable
from summbot.chat import UserError
from summbot.config import MatrixSettings
from summbot.platforms.doubt import Doubt
from summbot.platforms.matrix.crypto import Crypto, KeysLost, key_store
from summbot.platforms.matrix.login import keys_lost, known_token, sign_in
from summbot.platforms.matrix.server import Server
from summbot.platforms.matrix.signing import is_cross_signed


async def check_login(settings: MatrixSettings, folder: Path) -> str:
    async with _reaching(settings) as server:
        if known_token(settings, folder):
            return f"{settings.user_id}, device {await sign_in(server, settings, folder)}"
        try:
            await sign_in(server, settings, folder, remember=False)
        finally:
            if server.token:
                await server.post("logout", body={})  # This deletes the device that the login made.
        return f"the password of {settings.user_id} is accepted"


async def check_keys(settings: MatrixSettings, folder: Path) -> str:
    if not settings.encryption:
        return "matrix.encryption is off"
    if known_token(settings, folder):
        async with _reaching(settings) as server:
            device = await sign_in(server, settings, folder)
            if await _published(server, settings, folder, device):
                if not await is_cross_signed(server, settings.user_id, device):
                    raise Doubt(
                        f"The device {device} is not cross-signed, so strict clients will ignore it. Restore "
                        f"{folder} from a backup or set matrix.password, and restart the bot."
                    )
                return f"device {device}, as the homeserver knows it, cross-signed"
    return "none yet; the first `summbot run` makes them"


async def _published(server: Server, settings: MatrixSettings, folder: Path, device: str) -> bool:
    """Opens a copy, because opening a key store may write to it."""
    with tempfile.TemporaryDirectory() as scratch:
        try:
            if (store := key_store(folder, device)).exists():
                with (
                    closing(sqlite3.connect(f"{store.resolve().as_uri()}?mode=ro", uri=True)) as original,
                    closing(sqlite3.connect(Path(scratch, store.name))) as copy,
                ):
                    original.backup(copy)
            with closing(Crypto(server, settings.user_id, device, Path(scratch))) as crypto:
                return await crypto.verify()
        except sqlite3.OperationalError as error:
            raise UserError(
                f"Cannot read {store}: {error}. Check its owner, or start the bot once."
            ) from None
        except (KeysLost, sqlite3.DatabaseError):
            raise keys_lost(settings, folder, device) from None


@asynccontextmanager
async def _reaching(settings: MatrixSettings) -> AsyncIterator[Server]:
    server = Server(settings.homeserver)
    try:
        yield server
    except (TryLater, Undeliverable) as error:
        remedy = "Check the network, and that matrix.homeserver is the address that clients use."
        if isinstance(error, TryLater) and error.seconds:
            remedy = f"Try again in {error.seconds:.0f} s."
        raise UserError(f"Cannot use Matrix: {error}. {remedy}") from None
    finally:
        await server.close()
