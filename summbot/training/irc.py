"""The IRC disentanglement corpus (Kummerfeld et al. 2019): logs with reply links."""

import re
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from summbot.chat import Message, Person

FIRST_LABELLED = 1000
_LINE = re.compile(r"[^\[]{0,40}\[(\d\d):(\d\d)(?::\d\d)?\]\s+(?:<([^>]+)>|\* (\S+))\s*(.*)")
_BOTS = {"ubotu", "ubottu", "ubot3"}


@dataclass(frozen=True)
class LinkedRoom:
    """Messages with their true conversations. Those missing from `topic` are unlabelled context."""

    name: str
    messages: list[Message]
    topic: dict[str, str]
    parent: dict[str, str]  # A message that begins a conversation is its own parent.

    def conversations(self) -> dict[str, list[Message]]:
        grouped: dict[str, list[Message]] = {}
        for message in self.messages:
            if message.id in self.topic:
                grouped.setdefault(self.topic[message.id], []).append(message)
        return grouped


def read_logs(data: Path, split: str) -> Iterator[LinkedRoom]:
    """`split` is "train", "dev" or "other". Join and leave lines are left out."""
    if split == "train":
        with tarfile.open(data / "irc" / "train.tar.xz") as archive:
            files = {
                Path(member.name).name: file.read()
                for member in archive
                if (file := archive.extractfile(member))
            }
    else:
        files = {path.name: path.read_bytes() for path in (data / "irc" / split).iterdir()}
    for name in sorted(name.removesuffix(".ascii.txt") for name in files if name.endswith(".ascii.txt")):
        yield _room(
            name,
            files[f"{name}.ascii.txt"].decode(errors="replace"),
            files[f"{name}.annotation.txt"].decode(),
        )


def _room(name: str, log: str, annotation: str) -> LinkedRoom:
    links = sorted(
        sorted(map(int, line.split()[:2]), reverse=True) for line in annotation.splitlines() if line
    )
    root: dict[int, int] = {}

    def find(line: int) -> int:
        while root.setdefault(line, line) != line:
            line = root[line]
        return line

    for line, parent in links:
        first, second = sorted((find(line), find(parent)))
        root[second] = first
    messages, clock = [], datetime(2010, 1, 1, tzinfo=UTC)
    for number, text in enumerate(log.split("\n")[: links[-1][0] + 1]):
        if number >= links[0][0] - 100 and (found := _LINE.match(text)):
            # Some logs keep a 12-hour clock.
            clock += timedelta(
                minutes=(60 * (int(found[1]) - clock.hour) + int(found[2]) - clock.minute) % 720
            )
            nick = (found[3] or found[4]).strip()
            author = Person(nick, nick, is_bot=nick in _BOTS or nick.lower().startswith("floodbot"))
            messages.append(Message(str(number), name, author, found[5].strip(), clock))
    return LinkedRoom(
        name,
        messages,
        {str(line): str(find(line)) for line in root},
        {str(line): str(parent) for line, parent in links},
    )
