"""Every setting, with its default and its checks. `SUMMBOT_` variables win over the values passed in."""

import re
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit
from zoneinfo import available_timezones

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    WrapValidator,
    model_validator,
)
from pydantic_settings import (
    BaseSettings,
    NoDecode,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
)

from summbot.chat import Room

MAX_DURATION = timedelta(days=36_500)
PREFIX = "SUMMBOT_"
_AMOUNT = r"(\d+(?:\.\d+)?)\s*(s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?)\s*"
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def _duration(value: object) -> timedelta:
    if isinstance(value, timedelta):
        return value
    text = str(value).strip().lower()
    if text != "0" and not re.fullmatch(f"(?:{_AMOUNT})+", text):
        raise ValueError("write a duration with its unit, such as 45s, 30m, 2h or 30d")
    seconds = sum(float(number) * _SECONDS[unit[0]] for number, unit in re.findall(_AMOUNT, text))
    if seconds > MAX_DURATION.total_seconds():
        raise ValueError("the longest duration is 36500d")
    return timedelta(seconds=seconds)


def _zone(name: str) -> str:
    for known in available_timezones():
        if known.lower() == name.lower():
            return known
    raise ValueError("write an IANA time zone, such as Europe/Berlin or UTC")


def _url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("write a URL that begins with https:// or http://")
    return url


def _endpoint(url: str) -> str:
    parts = urlsplit(_url(url))
    if parts.query or parts.fragment or not re.fullmatch(r"(\[[\w:.]+\]|[\w.-]+)(:\d{1,5})?", parts.netloc):
        raise ValueError("write a URL such as http://127.0.0.1:11434/v1, and put any key in endpoint.key")
    base = url.rstrip("/").removesuffix("/chat/completions")
    return base if parts.path.strip("/") else base + "/v1"


def _header(key: SecretStr) -> SecretStr:
    if not re.fullmatch(r"[!-~]+", key.get_secret_value()):
        raise ValueError("write the key alone, without spaces or the word Bearer")
    return key


def _verbatim(value: object, check: Callable[[object], SecretStr]) -> SecretStr:
    """A password may begin or end with a space."""
    checked = check(value)
    return SecretStr(value) if isinstance(value, str) else checked


def _broker(url: SecretStr) -> SecretStr:
    if not re.fullmatch(
        r"rediss?://([^/@]*@)?(\[[\w:]+\]|[\w.-]+)(:\d{1,5})?(/\d*)?", url.get_secret_value()
    ):
        raise ValueError("write redis://:password@host:6379/0, or rediss:// for TLS. Valkey takes the same")
    return url


def _address(address: str) -> str:
    if not re.fullmatch(r"\S+:[0-9]{1,5}", address) or int(address.rpartition(":")[2]) > 65_535:
        raise ValueError("write host:port, such as 127.0.0.1:3000")
    return address


def _user_id(user_id: str) -> str:
    if not re.fullmatch(r"@[^\s:]+:\S+", user_id):
        raise ValueError('write a full Matrix id in quotes, such as "@summbot:example.org"')
    return user_id


def _items(value: object) -> object:
    return re.findall(r"""[^\s,"'\[\]]+""", value) if isinstance(value, str) else value


Duration = Annotated[timedelta, BeforeValidator(_duration)]
_ANY_CASE = BeforeValidator(lambda value: str(value).strip().lower())
Delivery = Annotated[Literal["dm", "room", "ephemeral"], _ANY_CASE]


class _Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        str_strip_whitespace=True,
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
    )


class ModelSettings(_Section):
    name: str = Field("flan-t5", min_length=1)
    threads: int = Field(0, ge=0, le=1024)  # 0 uses every core.
    device: Literal["cpu", "cuda"] = "cpu"  # Of the writer alone.
    timeout: Duration = Field(timedelta(seconds=60), gt=timedelta(0))
    broker: Annotated[SecretStr, AfterValidator(_broker)] | None = None  # Unset: no workers.
    workers: int = Field(4, ge=1, le=256)  # How many the bot tries to keep busy.


class EndpointSettings(_Section):
    url: Annotated[str, AfterValidator(_endpoint)]
    model: str = Field(min_length=1)
    key: Annotated[SecretStr, AfterValidator(_header)] | None = None
    timeout: Duration = Field(timedelta(seconds=40), gt=timedelta(0))  # For one topic.


class MonitorSettings(_Section):
    enabled: bool = True
    listen: Annotated[str, AfterValidator(_address)] = "127.0.0.1:9464"


class TriggerSettings(_Section):
    min_unread: int = Field(20, ge=1)
    min_away: Duration = timedelta(hours=2)
    min_speakers: int = Field(2, ge=1)
    min_words: int | None = Field(None, ge=0)  # Unset: twice `min_unread`.
    cooldown: Duration | None = None  # Unset: `min_away`.
    daily_cap: int = Field(6, ge=0)


class RoomSettings(_Section):
    triggers: TriggerSettings = TriggerSettings()
    delivery: Delivery = "dm"


class SlackSettings(_Section):
    bot_token: SecretStr
    app_token: SecretStr | None = None  # Socket Mode.
    signing_secret: SecretStr | None = None  # HTTP mode, when there is no `app_token`.
    api_url: Annotated[str, AfterValidator(_url), AfterValidator(lambda url: url.rstrip("/") + "/")] = (
        "https://slack.com/api/"
    )
    listen: Annotated[str, AfterValidator(_address)] = "127.0.0.1:3000"
    poll_presence: bool = True

    @model_validator(mode="after")
    def _has_a_way_in(self) -> Self:
        if not (self.app_token or self.signing_secret):
            raise ValueError("set slack.app_token for Socket Mode, or slack.signing_secret for HTTP")
        return self


class MatrixSettings(_Section):
    homeserver: Annotated[str, AfterValidator(_url), AfterValidator(lambda url: url.rstrip("/"))]
    user_id: Annotated[str, AfterValidator(_user_id)]
    password: Annotated[SecretStr, WrapValidator(_verbatim)] | None = None
    access_token: SecretStr | None = None
    # User ids and server names. Empty: the bot's own server.
    invite_from: Annotated[list[str], NoDecode, BeforeValidator(_items)] = []
    encryption: bool = True

    @model_validator(mode="after")
    def _can_log_in(self) -> Self:
        if not (self.password or self.access_token):
            raise ValueError("set matrix.password or matrix.access_token")
        return self


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX,
        env_nested_delimiter="__",
        env_ignore_empty=True,
        extra="forbid",
        frozen=True,
        hide_input_in_errors=True,
    )

    data_dir: Annotated[Path, AfterValidator(Path.expanduser)] = Path("~/.local/share/summbot")
    retention: Duration = Field(timedelta(days=30), gt=timedelta(0))
    timezone: Annotated[str, AfterValidator(_zone)] = Field("UTC", validate_default=False)
    delivery: Delivery = "dm"
    commands_per_minute: int = Field(30, ge=1)
    log_format: Annotated[Literal["text", "json"], _ANY_CASE] = "text"
    monitor: MonitorSettings = MonitorSettings()
    model: ModelSettings = ModelSettings()
    endpoint: EndpointSettings | None = None
    triggers: TriggerSettings = TriggerSettings()
    rooms: dict[str, RoomSettings] = {}
    slack: SlackSettings | None = None
    matrix: MatrixSettings | None = None

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings

    @model_validator(mode="after")
    def _gives_up_in_time(self) -> Self:
        if self.endpoint and self.endpoint.timeout >= self.model.timeout:
            raise ValueError("set model.timeout higher than endpoint.timeout, which is a part of it")
        return self

    def for_room(self, room: Room) -> RoomSettings:
        """The general settings, with whatever this room's entry names put over them."""
        entries = {key.removeprefix("#").casefold(): entry for key, entry in self.rooms.items()}
        own = entries.get(room.id.casefold()) or entries.get(room.name.casefold()) or RoomSettings()
        changed = {key: getattr(own.triggers, key) for key in own.triggers.model_fields_set}
        return RoomSettings(
            triggers=self.triggers.model_copy(update=changed),
            delivery=own.delivery if "delivery" in own.model_fields_set else self.delivery,
        )
