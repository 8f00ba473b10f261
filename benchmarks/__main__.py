"""Usage: python -m benchmarks DATA [ROW ...]. Run it on an idle machine."""

import argparse
import importlib
import os
import subprocess
import sys
import time
from pathlib import Path

ROWS = ("terminal", "ingest", "saving", "sizing", "memory", "cards", "question", "generation")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds irc/dev, irc/other and pegasus: see docs/speed.md")
    parser.add_argument("rows", nargs="*", help=f"any of {', '.join(ROWS)}; all by default")
    options = parser.parse_args()
    if set(options.rows) - set(ROWS):
        parser.error(f"the rows are {', '.join(ROWS)}")
    for part in ("irc/dev", "irc/other", "pegasus"):
        if not (options.data / part).is_dir():
            parser.error(f"{options.data / part} is missing. docs/speed.md says where it comes from")
    sys.stdout.reconfigure(line_buffering=True)
    if len(options.rows) == 1:
        start = time.perf_counter()
        print(f"\n## {options.rows[0]} ({os.cpu_count()} cores, load {os.getloadavg()[0]:.1f})")
        importlib.import_module(f"benchmarks.{options.rows[0]}").main(options.data)
        print(f"({time.perf_counter() - start:.0f} s)")
        return
    # A process for each row, so that none inherits another's threads, memory or caches.
    command = [sys.executable, "-m", "benchmarks", str(options.data)]
    sys.exit(any([subprocess.call([*command, row]) for row in options.rows or ROWS]))  # noqa: C419


if __name__ == "__main__":
    main()
