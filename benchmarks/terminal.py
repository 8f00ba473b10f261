"""The wall-clock time of whole commands, with the models already converted."""

import json
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.common import logs, timed

SUMMBOT = str(Path(sys.executable).with_name("summbot"))


def seconds(*arguments: str) -> float:
    return timed(partial(subprocess.run, [SUMMBOT, *arguments], check=True, capture_output=True))


def summarize(said, folder: str) -> float:
    path = Path(folder, "room.jsonl")
    lines = ({"author": each.author.name, "text": each.text, "time": str(each.time)} for each in said)
    path.write_text("\n".join(map(json.dumps, lines)))
    return seconds("summarize", str(path))


def main(data: Path) -> None:
    print(f"--help: {statistics.median(seconds('--help') for _ in range(9)):.2f} s, median of 9")
    rooms = [log.messages for log in logs(data)]
    with tempfile.TemporaryDirectory() as folder:
        summarize(rooms[-1][:5], folder)  # Converts the models, if need be.
        small = [summarize(room[:60], folder) for room in rooms[:5]]
        print(f"60 messages: median {statistics.median(small):.1f} s, slowest of 5 {max(small):.1f} s")
        large = summarize(rooms[0][:600], folder)
        print(f"600 messages: {large:.1f} s, {large / small[0]:.1f}× their first 60")
