"""Cross-sign the bot's own device. Strict clients exchange no keys with a device that is not."""

import logging
import secrets
from base64 import b64encode
from pathlib import Path

from signedjson.key import decode_signing_key_base64, encode_verify_key_base64, get_verify_key
from signedjson.sign import sign_json
from signedjson.types import SigningKey

from summbot.config import MatrixSettings
from summbot.platforms.matrix.login import password_proof, read_secret, write_secret
from summbot.platforms.matrix.server import Refused, Server
from summbot.platforms.matrix.translate import Json, mapping, string

log = logging.getLogger(__name__)


async def cross_sign(server: Server, settings: MatrixSettings, folder: Path, device: str) -> None:
    user, path = settings.user_id, folder / "cross-signing.json"
    if not (seeds := read_secret(path)):
        seeds = {usage: b64encode(secrets.token_bytes(32)).decode() for usage in ("master", "self_signing")}
        write_secret(path, seeds)
    master, signer = _key(seeds["master"]), _key(seeds["self_signing"])
    signer_id = f"ed25519:{signer.version}"
    published = await server.post("keys", "query", body={"device_keys": {user: [device]}})
    if signer_id not in mapping(published, "self_signing_keys", user, "keys"):
        identity = {
            "master_key": _describe(master, user, "master"),
            "self_signing_key": sign_json(_describe(signer, user, "self_signing"), user, master),
        }
        try:
            await _publish(server, settings, identity)
        except Refused as error:
            log.warning(
                "The bot's device is not cross-signed (%s), so strict clients will ignore it. Restore %s, "
                "or set matrix.password so that the bot can replace the account's identity.",
                error,
                path,
            )
            return
    keys = mapping(published, "device_keys", user, device)
    if signer_id not in mapping(keys, "signatures", user):
        keys.pop("unsigned", None)
        await server.post(
            "keys", "signatures", "upload", body={user: {device: sign_json(keys, user, signer)}}
        )


async def is_cross_signed(server: Server, user: str, device: str) -> bool:
    published = await server.post("keys", "query", body={"device_keys": {user: [device]}})
    signatures = mapping(published, "device_keys", user, device, "signatures", user)
    return any(signer in signatures for signer in mapping(published, "self_signing_keys", user, "keys"))


async def _publish(server: Server, settings: MatrixSettings, identity: Json) -> None:
    try:
        await server.post("keys", "device_signing", "upload", body=identity)
    except Refused as error:
        if error.status != 401 or not settings.password:  # Only the first upload needs no password.
            raise
        proof = password_proof(settings) | {"session": string(error.answer, "session")}
        await server.post("keys", "device_signing", "upload", body=identity | {"auth": proof})
        log.warning("Replaced the cross-signing identity of %s, whose keys the bot lacked", settings.user_id)


def _key(seed: str) -> SigningKey:
    """A cross-signing key is named after its public half."""
    public = encode_verify_key_base64(get_verify_key(decode_signing_key_base64("ed25519", "", seed)))
    return decode_signing_key_base64("ed25519", public, seed)


def _describe(key: SigningKey, user: str, usage: str) -> Json:
    return {"user_id": user, "usage": [usage], "keys": {f"ed25519:{key.version}": key.version}}
