"""`summbot run` as a child process, with the default models."""

import asyncio
import os
import sqlite3
import sys
from contextlib import closing, suppress
from pathlib import Path

import yaml

from tests.matrix.homeserver import eventually

SUMMBOT = (str(Path(sys.executable).with_name("summbot")),)
WATCHED = (sys.executable, "-P", str(Path(__file__).with_name("watched.py")))
MIN_UNREAD, MIN_AWAY = 8, 1
PATIENCE = 180
_FIRST_START = 1800  # It may have to download and convert the models.


class Process:
    def __init__(self, folder, program=SUMMBOT, **settings):
        self.folder, self.data, self.program = folder, folder / "data", program
        triggers = {"min_unread": MIN_UNREAD, "min_away": f"{MIN_AWAY}s"}
        self.settings = {"data_dir": "data", "commands_per_minute": 1000, "triggers": triggers}
        self.settings |= {"monitor": {"enabled": False}} | settings
        self.log = ""
        self.child = None

    async def spawn(self, *arguments, program=SUMMBOT):
        (self.folder / "config.yaml").write_text(yaml.safe_dump(self.settings))
        own = {name: value for name, value in os.environ.items() if not name.startswith("SUMMBOT_")}
        return await asyncio.create_subprocess_exec(
            *program,
            *arguments,
            cwd=self.folder,
            env=own | {"TZ": "America/Los_Angeles"},  # Nobody in the tests lives there.
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )

    async def call(self, *arguments):
        """Another `summbot` command on the same settings: its status and output."""
        child = await self.spawn(*arguments)
        try:
            output, _ = await asyncio.wait_for(child.communicate(), PATIENCE)
        finally:
            if child.returncode is None:
                child.kill()
        return child.returncode, output.decode()

    async def start(self):
        """Returns once the models are loaded."""
        starts = self.log.count("Starting on")
        self.child = await self.spawn("run", program=self.program)
        self._reader = asyncio.create_task(self._read_log())
        await self.until(lambda: self.log.count("Starting on") > starts, _FIRST_START)

    async def _read_log(self):
        while chunk := await self.child.stdout.read(2**16):
            self.log += chunk.decode(errors="replace")

    async def ended(self):
        await asyncio.wait_for(self._reader, PATIENCE)
        return await self.child.wait()

    async def stop(self):
        self.child.terminate()
        assert await self.ended() == 0
        assert self.log.endswith("Stopped.\n")  # Not the exit that is forced after eight seconds.

    async def kill(self):
        if self.child and self.child.returncode is None:
            self.child.kill()
            await self.ended()

    async def until(self, probe, seconds=PATIENCE):
        def while_alive():
            result = probe()
            assert result or not self._reader.done(), f"The bot has ended:\n{self.log[-3000:]}"
            return result

        try:
            return await eventually(while_alive, seconds)
        except TimeoutError:
            raise AssertionError(f"Waited in vain. The bot's log ends:\n{self.log[-3000:]}") from None

    def rows(self, platform, sql, *values):
        """From the bot's database, or nothing before it has one."""
        try:
            with closing(sqlite3.connect(f"file:{self.data}/history-{platform}.db?mode=ro", uri=True)) as db:
                return db.execute(sql, values).fetchall()
        except sqlite3.OperationalError as error:
            if not str(error).startswith(("unable to open", "no such table")):
                raise
            return []

    def files_holding(self, text):
        return self._files(lambda path: path.is_file() and text.lower().encode() in path.read_bytes().lower())

    def files_open_to_others(self):
        return self._files(lambda path: path.stat().st_mode & 0o077)

    def _files(self, matches):
        found = []
        for path in [self.data, *self.data.rglob("*")]:
            with suppress(FileNotFoundError):  # SQLite's journals come and go.
                found += [path.name] if matches(path) else []
        return found
