import asyncio
import logging
import signal
import sys
from contextlib import asynccontextmanager

import pytest
import yaml

from summbot.cli.logs import _Formatter
from summbot.cli.wiring import NO_WRITER
from tests.matrix.fixtures import homeserver, register  # noqa: F401
from tests.matrix.homeserver import PASSWORD, eventually
from tests.slack.server import SlackServer, until

SECRET = "the zeppelin budget is frozen until March"
STUCK = """
import threading
from pathlib import Path
from summbot.cli import app, run
from summbot.digest.pipeline import Pipeline

def hang(*_, **__):
    Path("stuck").touch()
    threading.Event().wait()

class Stuck(Pipeline):
    link = hang

run.load_pipeline = {}
app.main()
"""


@pytest.fixture
async def slack():
    async with SlackServer() as server:
        yield server


@pytest.fixture
def started(tmp_path, without_models):
    @asynccontextmanager
    async def started(*command, **chosen):
        settings = {"data_dir": "data", "monitor": {"enabled": False}} | chosen
        (tmp_path / "config.yaml").write_text(yaml.safe_dump(settings))
        with (tmp_path / "out").open("w") as out, (tmp_path / "log").open("w") as log:
            process = await asyncio.create_subprocess_exec(
                *command, "run", cwd=tmp_path, env=without_models, stdout=out, stderr=log
            )
        try:
            yield process
        finally:
            if process.returncode is None:
                process.kill()
                await process.wait()

    return started


async def status_after(process, stop):
    process.send_signal(stop)
    return await asyncio.wait_for(process.wait(), 30)


async def test_both_platforms_serve_quotes_without_models_then_forget_and_stop(
    started,
    program,
    slack,
    register,  # noqa: F811
    summbot,
    tmp_path,
):
    account, kim, ana = await register("Summbot"), await register("Kim"), slack.add_user("Ana")
    ben = slack.add_user("Ben")
    channel = slack.add_channel("release", [ana, ben])
    matrix = {"homeserver": account.url, "user_id": account.id, "password": PASSWORD}
    async with started(program, slack=slack.settings, matrix=matrix) as bot:
        await slack.connected()
        slack.post(channel, ben, SECRET)
        await slack.settled()
        await slack.command(channel, ana, "1h")
        [card] = await until(lambda: slack.dms(ana) + slack.ephemerals(ana))
        assert SECRET in card.text
        assert NO_WRITER in card.text

        room = await kim.create_room("ops")
        await kim.invite(room, account.id)
        await kim.wait_for_member(room, account.id)
        await eventually(lambda: kim.read(room, account.id))  # Its greeting.

        assert (await asyncio.to_thread(summbot, "forget", "--user", ben)).out == "Erased 1 message.\n"
        assert await status_after(bot, signal.SIGTERM) == 0
    log = (tmp_path / "log").read_text()
    assert "SUMM_MODEL_CACHE" in log
    assert log.endswith("Stopped.\n")
    assert not any(secret in log for secret in ("zeppelin", slack.settings["bot_token"], "Traceback"))
    assert (tmp_path / "out").read_text() == ""
    for file in (tmp_path / "data").rglob("*"):
        assert file.stat().st_mode & 0o077 == 0, file
        assert file.is_dir() or b"zeppelin" not in file.read_bytes()


@pytest.mark.parametrize(
    ("loader", "stop"),
    [("hang", signal.SIGINT), ("lambda *_, **__: (Stuck(), ())", signal.SIGTERM)],
    ids=["loading", "working"],
)
async def test_a_signal_ends_the_bot_while_a_model_is_stuck(started, slack, tmp_path, loader, stop):
    ben = slack.add_user("Ben")
    slack.post(slack.add_channel("release", [ben]), ben, SECRET)
    async with started(sys.executable, "-c", STUCK.format(loader), slack=slack.settings) as bot:
        await until((tmp_path / "stuck").exists, 60)
        assert await status_after(bot, stop) == 0
    assert "Traceback" not in (tmp_path / "log").read_text()


async def test_a_refused_token_exits_2(started, program, slack, tmp_path):
    slack.revoke()
    async with started(program, slack=slack.settings) as bot:
        assert await asyncio.wait_for(bot.wait(), 60) == 2
    assert "slack.bot_token" in (tmp_path / "log").read_text().splitlines()[-1]


async def test_no_platform_exits_2(started, program, tmp_path):
    async with started(program) as bot:
        assert await asyncio.wait_for(bot.wait(), 60) == 2
    assert "No platform is set up" in (tmp_path / "log").read_text()


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        ([], "either --user or --room"),
        (["--room", "a", "--config", "nowhere.yaml"], "Cannot read nowhere.yaml"),
    ],
)
def test_forget_names_a_mistake(summbot, arguments, remedy):
    result = summbot("forget", *arguments)
    assert result.status == 2
    assert remedy in result.err


def test_neither_a_librarys_words_nor_an_exceptions_reach_the_log():
    failure = (ValueError, ValueError(SECRET), None)
    theirs = logging.LogRecord("nio.events", logging.WARNING, "misc.py", 7, SECRET, (), failure)
    ours = logging.LogRecord("summbot.bot", logging.ERROR, "bot.py", 7, "A card failed.", (), failure)
    assert _Formatter().format(theirs) == "nio.events reported a problem at misc:7 (ValueError)"
    assert _Formatter().format(ours) == "A card failed. (ValueError)"
