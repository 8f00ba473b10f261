"""Rebuilds the shipped weights: python -m summbot.training.rebuild DATA OUT [PART ...]"""

import sys
from pathlib import Path

from summbot.digest.interfaces import Readers
from summbot.models import shipped
from summbot.models.encoder import load_encoder
from summbot.models.heads import Head
from summbot.models.seq2seq import load_seq2seq
from summbot.training.conversations import corpus
from summbot.training.finder import labelled_pages, train_finder
from summbot.training.irc import read_logs
from summbot.training.linker import train_linker
from summbot.training.selector import train_selector
from summbot.training.sheets import HELD_BACK
from summbot.training.tune import tune
from summbot.training.verdicts import judged_pairs
from summbot.training.verifier import train_verifier

PARTS = ("selector", "linker", "finder", "writer", "verifier")  # Each may need those before it.


def rebuild(data: Path, out: Path, part: str) -> None:
    conversations = [each for each in corpus(data) if each.split == "train"]
    if part == "selector":
        train_selector(conversations, out)
    elif part == "writer":
        tune(conversations, out / "writer", shipped.WRITER_BASE)
    elif part == "verifier":
        pairs = list(judged_pairs(corpus(data), load_seq2seq(str(out / "writer")), "train"))
        train_verifier(shipped.VERIFIER_BASE, pairs, out / "verifier", epochs=2)
    elif part == "linker":
        logs = list(read_logs(data, "train"))
        del logs[HELD_BACK]
        train_linker([*logs, *read_logs(data, "other")], conversations, load_encoder(shipped.MEANING), out)
    else:
        encoders = load_encoder(shipped.MEANING), load_encoder(str(out / "role"))
        readers = Readers(*encoders, Head(out / "linker.onnx"), Head(out / "selector.onnx"))
        train_finder(
            shipped.FINDER_BASE, list(labelled_pages(conversations, readers)), out / "finder", epochs=1
        )


if __name__ == "__main__":
    data_folder, out_folder, *parts = sys.argv[1:]
    for name in sorted(parts or PARTS, key=PARTS.index):
        rebuild(Path(data_folder), Path(out_folder), name)
