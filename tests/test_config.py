import re
from datetime import timedelta
from pathlib import Path

import pytest
from pydantic import BaseModel

from summbot.chat import Room, UserError
from summbot.cli.settings import _keys, load_settings

EXAMPLE = Path(__file__).parent.parent / "config.example.yaml"
MATRIX = 'matrix:\n  homeserver: http://127.0.0.1:8008/\n  user_id: "@bot:x"\n'


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "config.yaml").write_bytes(text.encode(encoding))
        return load_settings(tmp_path / "config.yaml")

    return load


def test_the_example_states_the_defaults():
    assert load_settings(EXAMPLE).model_dump() == load_settings(None).model_dump()


def unset(section):
    for name, value in section:
        if name not in section.model_fields_set:
            yield name
        elif isinstance(value, BaseModel):
            yield from (f"{name}.{key}" for key in unset(value))


@pytest.fixture
def uncommented(load):
    return load(re.sub(r"^( *)# (?= *[\w\"][\w!:.\"]*:(\s|$))", r"\1", EXAMPLE.read_text(), flags=re.M))


def test_the_example_names_every_setting(uncommented):
    assert list(unset(uncommented)) == []


def test_the_examples_comments_state_the_defaults(uncommented):
    for section in (uncommented.endpoint, uncommented.slack, uncommented.matrix):
        for name, field in type(section).model_fields.items():
            if field.default and not field.is_required():
                assert getattr(section, name) == field.default, name


def test_the_manual_has_a_row_for_every_setting_and_no_other():
    page = (EXAMPLE.parent / "docs/configuration.md").read_text()
    rows = set()
    for table in re.findall(r"^\| (Key|`triggers\.`) .*\n((?:\|.*\n)+)", page, flags=re.M):
        cells = [row.split("|")[1] for row in table[1].splitlines()]
        rows |= {
            table[0].strip("`").removeprefix("Key") + key for key in re.findall("`(.+?)`", "".join(cells))
        }
    keys = set(_keys())
    assert rows == keys - {key.partition(".")[0] for key in keys if "." in key} - {"rooms"}


@pytest.mark.parametrize("path", ["", "/", "/v1", "/v1/", "/v1/chat/completions"])
def test_an_endpoints_url_as_people_paste_it(load, path):
    assert (
        load(f"endpoint: {{url: 'http://[::1]:8080{path}', model: m}}").endpoint.url == "http://[::1]:8080/v1"
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_people_save_them(load, encoding):
    settings = load("\r\nTriggers:\r\n  MIN_AWAY: 1H 30 min\r\n\r\nslack:\r\ndelivery: DM\r\n", encoding)
    assert (settings.triggers.min_away, settings.slack) == (timedelta(minutes=90), None)


def test_the_environment_wins_and_merges(load, monkeypatch):
    monkeypatch.setenv("SUMMBOT_TRIGGERS__MIN_AWAY", "2s")
    monkeypatch.setenv("SUMMBOT_MATRIX__PASSWORD", "0123")
    monkeypatch.setenv("SUMMBOT_MATRIX__INVITE_FROM", "a.org, @b:c.org")
    settings = load(MATRIX + "triggers: {min_unread: 5, min_away: 1h}")
    assert (settings.triggers.min_unread, settings.triggers.min_away) == (5, timedelta(seconds=2))
    assert settings.matrix.password.get_secret_value() == "0123"
    assert settings.matrix.invite_from == ["a.org", "@b:c.org"]


def test_a_password_is_kept_as_typed(load):
    assert load(MATRIX + "  password: 0123").matrix.password.get_secret_value() == "0123"
    assert load(MATRIX + "  password: ' a '").matrix.password.get_secret_value() == " a "


def test_a_room_overrides_only_what_it_names(load):
    settings = load('triggers: {min_away: 5m}\nrooms:\n  "#Ops": {delivery: room, triggers: {min_unread: 3}}')
    ops = settings.for_room(Room("C1", "ops"))
    assert (ops.delivery, ops.triggers.min_unread, ops.triggers.min_away) == ("room", 3, timedelta(minutes=5))
    assert settings.for_room(Room("C2", "other")).triggers.min_unread == 20


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("triggers: {min_unred: 5}", "triggers.min_unred is not a setting. Did you mean triggers.min_unread"),
        ("_env_file: hunter2", "_env_file is not a setting"),
        ("triggers: {min_away: 30}", "triggers.min_away: write a duration"),
        ("retention: 99999999999999d", "retention"),
        ("timezone: Mars/Base", "timezone"),
        ("slack: {bot_token: hunter2}", "slack.app_token"),
        ("slack: {app_token: hunter2}", "slack.bot_token is missing"),
        ("slack: {bot_token: [hunter2]}", "slack.bot_token"),
        ("slack: {bot_token:hunter2: x}", "slack.bot_token"),
        ("slack:\n  bot_token:hunter2", "slack must hold"),
        (MATRIX + "  pasword: hunter2", "matrix.pasword"),
        (MATRIX + "  password: @hunter2", "line 4"),
        (MATRIX + "  password: !hunter2", "line 4"),
        ("retention: 1d\nretention: 2d", "retention is set twice"),
        ("rooms: &loop {a: *loop}", "nested"),
        ("endpoint: {url: 'http://me:hunter2@127.0.0.1', model: m}", "put any key in endpoint.key"),
        ("endpoint: {url: 'http://127.0.0.1/v1?key=hunter2', model: m}", "endpoint.url"),
        ("endpoint: {url: 'http://127.0.0.1', model: m, key: Bearer hunter2}", "endpoint.key"),
        ("endpoint: {url: 'http://127.0.0.1', key: hunter2}", "endpoint.model is missing"),
        ("endpoint: {url: 'http://127.0.0.1', model: m, timeout: 2m}", "Set model.timeout higher"),
        ("hunter2", "key: value"),
    ],
)
def test_a_mistake_is_named_without_its_value(load, text, named):
    with pytest.raises(UserError) as refusal:
        load(text)
    assert named in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("variable", ["SUMMBOT_SLACK_BOT_TOKEN", "SUMMBOT_SLAK__BOT_TOKEN"])
def test_a_mistyped_variable_is_named(monkeypatch, variable):
    monkeypatch.setenv(variable, "hunter2")
    with pytest.raises(UserError, match=f"{variable} .* SUMMBOT_SLACK__BOT_TOKEN"):
        load_settings(None)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(UserError, match="nowhere"):
        load_settings(tmp_path / "nowhere.yaml")


def test_aliases_that_multiply_are_refused(load):
    wide = "{" + ", ".join(f"k{number}: VALUE" for number in range(100)) + "}"
    levels = {"a": "x", "b": "*a", "c": "*b"}
    text = "\n".join(f"{key}: &{key} {wide.replace('VALUE', value)}" for key, value in levels.items())
    with pytest.raises(UserError, match="100,000 values"):
        load(text)
