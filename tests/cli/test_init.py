import io
import os
import pty
import select
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from summbot.cli.settings import load_settings
from summbot.platforms.slack.manifest import creation_link

CONFIG = Path("config.yaml")
MATRIX = ("--homeserver", "http://127.0.0.1:8008", "--user-id", "@summbot:localhost")


@pytest.fixture
def init(summbot, monkeypatch):
    def call(*flags, piped=""):
        monkeypatch.setattr(sys, "stdin", io.StringIO(piped))
        return summbot("init", *flags)

    return call


def test_a_person_is_asked_again_after_a_slip_and_no_secret_is_echoed(program, tmp_path):
    dialogue = [
        ("or both: ", "teams"),
        ("or both: ", "Both"),
        ("[UTC]: ", "europe/berlin"),
        ("App-level token", "xoxb-hush-bot"),
        ("App-level token", "xapp-hush-app "),
        ("Bot token", "xoxb-hush-bot"),
        ("Homeserver", "127.0.0.1:8008"),
        ("Homeserver", "http://127.0.0.1:8008/"),
        ("The bot's id", "@summbot:localhost"),
        ("The bot's password", "hush: #é"),
    ]
    ours, theirs = pty.openpty()
    terminal = {"stdin": theirs, "stdout": theirs, "stderr": theirs, "start_new_session": True}
    child, screen = subprocess.Popen([program, "init"], cwd=tmp_path, umask=0, **terminal), b""
    try:
        for prompt, answer in [*dialogue, ("Next:", "")]:
            seen = len(screen)
            while prompt.encode() not in screen[seen:]:
                assert select.select([ours], [], [], 60)[0], screen
                screen += os.read(ours, 4096)
            os.write(ours, f"{answer}\n".encode())
        assert child.wait(60) == 0
    finally:
        child.kill()
        os.close(ours)
        os.close(theirs)
    assert b"hush" not in screen
    assert screen.index(creation_link().encode()) < screen.index(b"App-level token")
    assert b"register_new_matrix_user" in screen
    assert (tmp_path / CONFIG).stat().st_mode & 0o777 == 0o600
    written = load_settings(tmp_path / CONFIG)
    assert written.timezone == "Europe/Berlin"
    assert written.slack.app_token.get_secret_value() == "xapp-hush-app"
    assert written.slack.bot_token.get_secret_value() == "xoxb-hush-bot"
    assert written.matrix.homeserver == "http://127.0.0.1:8008"
    assert written.matrix.password.get_secret_value() == "hush: #é"


@settings(max_examples=25, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(password=st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1))
@example(password="0123")
@example(password="null")
@example(password="~")
@example(password="!tag *a &b #c: 'd' \"e\" \\n ${HOME}")
@example(password=" two  spaces " * 20)
@example(password="\ufeff\x85\u2028\r\n")
def test_any_password_survives(init, monkeypatch, password):
    with monkeypatch.context() as patch:
        patch.setenv("SUMMBOT_MATRIX__PASSWORD", password)
        assert init(*MATRIX, "--force").status == 0
    assert load_settings(CONFIG).matrix.password.get_secret_value() == password


def test_flags_and_a_pipe_need_no_terminal(init, tmp_path):
    result = init(*MATRIX, "--data-dir", "data", "--config", "my bot.yaml", piped="pass word\r\n")
    assert "summbot doctor --config 'my bot.yaml'" in result.out
    written = load_settings(Path("my bot.yaml"))
    assert (written.data_dir, written.slack) == (tmp_path / "data", None)
    assert written.matrix.password.get_secret_value() == "pass word"


def test_tokens_may_be_left_for_the_environment(init, monkeypatch):
    assert "Fill in slack.bot_token there, or set SUMMBOT_SLACK__BOT_TOKEN" in init("--slack").out
    monkeypatch.setenv("SUMMBOT_SLACK__BOT_TOKEN", "xoxb-1")
    monkeypatch.setenv("SUMMBOT_SLACK__APP_TOKEN", "xapp-1")
    assert load_settings(CONFIG).slack.bot_token.get_secret_value() == "xoxb-1"


def test_a_file_is_replaced_only_when_asked_and_never_through_a_link(init):
    Path("shared").write_text("mine")
    CONFIG.symlink_to("shared")
    refused = init("--slack")
    assert refused.status == 2
    assert "--force" in refused.err
    assert init("--slack", "--force").status == 0
    assert CONFIG.lstat().st_mode & 0o777 == 0o600
    assert Path("shared").read_text() == "mine"


@pytest.mark.parametrize(
    ("flags", "piped", "remedy"),
    [
        ([], "", "--slack or --matrix"),
        (["--matrix"], "", "--homeserver: write a URL"),
        ([*MATRIX[:3], "summbot"], "", "--user-id: write a full Matrix id"),
        (["--slack", "--timezone", "CEST"], "", "--timezone: write an IANA time zone"),
        (["--slack"], "xoxb-hush\n", "begins with xapp-"),
        (MATRIX, "hush\udce9\n", "UTF-8"),
        (["--slack", "--config", "nowhere/config.yaml"], "", "Cannot write in"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(init, tmp_path, flags, piped, remedy):
    result = init(*flags, piped=piped)
    assert result.status == 2
    assert remedy in result.err
    assert "hush" not in result.out + result.err
    assert not list(tmp_path.iterdir())
