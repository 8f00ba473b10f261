"""What one core does: the time that a worker and the bot each spend on a backlog, in the bot's batches."""

import time
from dataclasses import replace
from pathlib import Path

from benchmarks.common import BACKLOG, Counting, default_models, logs
from summbot.digest.excerpt import Excerpt, conversations
from summbot.digest.interfaces import NoMemo
from summbot.digest.pipeline import Pipeline

TOPICS_A_CALL = 4


def main(data: Path) -> None:
    models, said = default_models(threads=1), logs(data)[1].messages[:BACKLOG]
    writer = Counting(models.writer)
    pipeline, start = Pipeline(replace(models, writer=writer)), time.perf_counter()
    excerpts = [Excerpt(group) for group in conversations(pipeline.link(said, []))]
    for at in range(0, len(excerpts), TOPICS_A_CALL):
        pipeline.summarize(excerpts[at : at + TOPICS_A_CALL], NoMemo())
    rest = time.perf_counter() - start - writer.seconds
    print(
        f"One thread, {BACKLOG} messages, {writer.prompts} prompts: "
        f"generating {1000 * writer.seconds / writer.prompts:.0f} ms a prompt; "
        f"linking, selecting and verifying {1000 * rest / BACKLOG:.1f} ms a message"
    )
