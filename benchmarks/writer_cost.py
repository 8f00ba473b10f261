"""Usage: python -m benchmarks.writer_cost MODEL < PROMPTS.json. The time and memory of one writer, alone."""

import json
import re
import sys
import time
from pathlib import Path

from summbot.digest.write import CANDIDATES
from summbot.models.seq2seq import load_seq2seq


def peak_megabytes() -> int:
    return round(int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6)


def milliseconds(writer, prompts: list[str], together: int) -> dict[str, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    for start in range(0, len(prompts), together):
        writer.generate(prompts[start : start + together], max_tokens=48, candidates=CANDIDATES)
    spent = {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu}
    return {clock: round(1000 * seconds / len(prompts), 1) for clock, seconds in spent.items()}


if __name__ == "__main__":
    asked, libraries = json.load(sys.stdin), peak_megabytes()
    model = load_seq2seq(sys.argv[1])
    milliseconds(model, asked[:16], 16)
    times = {
        "ms, 16 together": milliseconds(model, asked, 16),
        "ms, alone": milliseconds(model, asked[:48], 1),
    }
    print(sys.argv[1], json.dumps({**times, "peak MB": peak_megabytes(), "MB before loading": libraries}))
