import asyncio
import re
from functools import partial
from pathlib import Path

import pytest
import yaml

from summbot.cli import doctor
from summbot.models.cache import CACHE_VARIABLE
from summbot.store.database import claim
from tests.matrix.fixtures import homeserver, register  # noqa: F401
from tests.matrix.harness import Bot
from tests.matrix.homeserver import PASSWORD
from tests.slack.server import APP_TOKEN, BOT_TOKEN, SlackServer

CONFIG, DATA = Path("config.yaml"), Path("data")


@pytest.fixture
async def slack():
    async with SlackServer() as server:
        yield server


@pytest.fixture
async def bot(register, tmp_path):  # noqa: F811
    bot = Bot(await register("Summbot"), tmp_path / DATA / "matrix")
    bot.settings = {"homeserver": bot.account.url, "user_id": bot.id, "password": PASSWORD}
    yield bot
    await bot.stop()


@pytest.fixture
def examine(summbot):
    """Each check's verdict and finding. The exit status must agree, and no secret may show."""

    def call(mode=0o600, **settings):
        CONFIG.write_text(yaml.safe_dump({"data_dir": str(DATA)} | settings))
        CONFIG.chmod(mode)
        result = summbot("doctor")
        found = {line[6:20].strip(): f"{line[:6].strip()} {line[20:]}" for line in result.out.splitlines()}
        assert result.status == any(line.startswith("FAIL") for line in found.values())
        assert not re.search(f"{PASSWORD}|{BOT_TOKEN}|{APP_TOKEN}|hush|syt_|ticket", result.out + result.err)
        return found

    return partial(asyncio.to_thread, call)


@pytest.fixture
def quickly(examine, monkeypatch):
    """Without loading the models."""
    monkeypatch.setattr(doctor, "prepare_models", lambda name, _: name)
    return examine


async def devices(bot):
    return {each["device_id"] for each in (await bot.account.call("GET", "devices"))["devices"]}


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


async def test_a_new_installation_passes_and_is_left_as_it_was(examine, slack, bot):
    before = await devices(bot)
    found = await examine(slack=slack.settings, matrix=bot.settings)
    assert {line.split()[0] for line in found.values()} == {"ok"}
    assert {"Config", "Disk", "Slack scopes", "Slack events", "Matrix keys", "Models"} <= found.keys()
    assert await devices(bot) == before
    assert files(Path()).keys() == {CONFIG}
    assert slack.connections == 0


async def test_a_running_bot_is_not_disturbed(quickly, bot, register):  # noqa: F811
    ana = await register("Ana", keys=True)
    await bot.start()
    room = await bot.enter(ana, await ana.create_room("release", encrypted=True))
    with claim(DATA):
        before = files(DATA), await devices(bot)
        found = await quickly(matrix=bot.settings)
        assert (files(DATA), await devices(bot)) == before
    assert re.fullmatch("ok device .*, cross-signed", found["Matrix keys"])
    await ana.say(room, "still readable")
    await bot.hears("still readable")


async def test_lost_keys_and_a_lost_login_name_their_remedies(quickly, bot):
    await (await bot.start()).stop()
    [store] = bot.folder.glob("keys-*.db")
    for spoil in (lambda: store.write_bytes(b"not a database" * 100), store.unlink, store.touch):
        spoil()
        before = files(DATA)
        assert re.match("FAIL .*summbot restore", (await quickly(matrix=bot.settings))["Matrix keys"])
        assert files(DATA) == before
    await bot.account.call("POST", "logout", "all", body={})
    found = await quickly(matrix=bot.settings)
    assert re.match(r"FAIL .*delete .*login\.json", found["Matrix login"])
    assert "Matrix keys" not in found


async def test_a_device_that_is_not_cross_signed_gets_a_warning(quickly, bot):
    await (await bot.start()).stop()
    (bot.folder / "cross-signing.json").unlink()
    by_token = {"password": None, "access_token": bot.account.token}
    await (await bot.start(**by_token)).stop()
    found = await quickly(matrix=bot.settings | by_token)
    assert re.match(r"warn .*not cross-signed.*matrix\.password", found["Matrix keys"])


async def test_wrong_matrix_settings_are_named_and_leave_no_device(quickly, bot, slack):
    before = await devices(bot)
    for change, remedy in [
        ({"password": "hush"}, "matrix.password"),
        ({"access_token": "hush"}, "matrix.access_token"),
        ({"user_id": bot.id.upper().replace("LOCALHOST", "localhost")}, "Correct matrix.user_id"),
        ({"homeserver": f"http://127.0.0.1:{slack.port}"}, "matrix.homeserver"),
    ]:
        assert re.match(f"FAIL .*{remedy}", (await quickly(matrix=bot.settings | change))["Matrix login"])
    assert await devices(bot) == before


@pytest.mark.parametrize(
    ("change", "check", "finding"),
    [
        ({"bot_token": "xoxb-hush"}, "Slack token", "FAIL .*set slack.bot_token"),
        ({"bot_token": "xoxb-hush\nhush"}, "Slack token", "FAIL "),
        ({"app_token": BOT_TOKEN}, "Slack events", "FAIL .*set slack.app_token"),
        ({"app_token": None, "signing_secret": "hush"}, "Slack events", "warn .*/slack/events"),
        ({"bot_tokn": "hush"}, "Config", "FAIL .*Did you mean slack.bot_token"),
    ],
)
async def test_wrong_slack_settings_are_named(quickly, slack, change, check, finding):
    assert re.match(finding, (await quickly(slack=slack.settings | change))[check])


async def test_every_missing_scope_is_named(quickly, slack):
    slack.api.scopes -= {"im:write", "commands"}
    slack.fail("apps.connections.open", "missing_scope")
    found = await quickly(slack=slack.settings)
    assert re.match("FAIL .*Add commands, im:write under OAuth", found["Slack scopes"])
    assert re.match("FAIL .*connections:write", found["Slack events"])


async def test_an_outage_is_told_from_a_bad_token(quickly, slack):
    slack.fail("*", 502, times=2)
    assert re.match("FAIL .*Check the network", (await quickly(slack=slack.settings))["Slack token"])


async def test_an_endpoint_is_asked_only_when_one_is_set(quickly, slack):
    assert "Endpoint" not in await quickly()
    endpoint = {"url": f"http://127.0.0.1:{slack.port}/v1", "model": "large", "key": "hush"}
    assert re.match(r"FAIL .*endpoint\.url", (await quickly(endpoint=endpoint))["Endpoint"])


async def test_a_missing_gpu_is_named(quickly, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    assert re.match(r"FAIL .*set model\.device to cpu", (await quickly(model={"device": "cuda"}))["GPU"])


async def test_secrets_that_anyone_can_read_get_a_warning(quickly, slack, monkeypatch):
    assert re.match("warn .*chmod 600", (await quickly(0o644, slack=slack.settings))["Config"])
    for key, value in slack.settings.items():
        monkeypatch.setenv(f"SUMMBOT_SLACK__{key.upper()}", value)
    assert (await quickly(0o644))["Config"] == "ok config.yaml"
    assert re.match("warn .*chmod 600", (await quickly(0o644, slack=slack.settings))["Config"])


async def test_one_failure_hides_no_other(examine, monkeypatch, without_models):
    monkeypatch.setenv(CACHE_VARIABLE, without_models[CACHE_VARIABLE])
    found = await examine(data_dir="blocked/data")
    assert re.match("FAIL .*summbot init", found["Config"])
    assert re.match("FAIL .*Set data_dir", found["Disk"])
    assert re.match(f"FAIL .*{CACHE_VARIABLE}", found["Models"])


async def test_a_disk_too_small_to_rewrite_the_history_fails(quickly, tmp_path):
    (tmp_path / DATA).mkdir()
    with (DATA / "history-slack.db").open("wb") as history:
        history.truncate(4 * 10**12)  # Sparse.
    assert re.match("FAIL .*shorten retention", (await quickly())["Disk"])
