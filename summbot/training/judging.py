"""Blind judging: sheets of conversations with shuffled summaries, and the figures from a judge's marks."""

import json
import random
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import mean

from summbot.cards import Topic
from summbot.chat import UserError
from summbot.digest.excerpt import Excerpt
from summbot.digest.layout import MARKS
from summbot.digest.quotes import one_line
from summbot.training.measures import Figures, percent

_CONVERSATIONS_A_SHEET = 45
_MARK = re.compile(r"(\d+[A-Z])\s+(none|misattribution|misrepresentation)\s+([012])\b", re.IGNORECASE)
GUIDE = """\
Judge each lettered summary against its conversation, as a whole: title, sentences, labels and quotes.
In marks-NN.txt beside sheet-NN.txt, write a line for each: its id, error and usefulness, then any remark.

    12A none 2
    12B misrepresentation 0 gives Tuesday, which was changed to Thursday

none               Every statement is supported. Omissions and clumsy wording are not errors.
misattribution     Something is credited to the wrong person.
misrepresentation  A statement contradicts the messages, is invented, gives a superseded plan or number as
                   final, or is garbled into nonsense. An exact quote counts too, when it leaves a corrected
                   fact standing or misleads out of context.
2                  The reader learns the subject and the outcome, or that it is open.
1                  The reader learns the subject only.
0                  The reader learns nothing, or is misled about the main point.

"(not shown)" means that the conversation was only counted as small talk. Mark it "none 0".
When a conversation holds nothing worth telling, also write its number and "chatter", as in "12 chatter".
"""


@dataclass(frozen=True)
class Entry:
    """One system's telling of one conversation."""

    text: str  # Empty when it was counted as small talk.
    written: bool


def entry(topic: Topic) -> Entry:
    lines = [f"{MARKS[line.mark]} · {line.spoken}" if line.mark else line.spoken for line in topic.lines]
    return Entry(
        "\n".join([topic.title, *lines]).strip(), any(line.kind == "summary" for line in topic.lines)
    )


def write_sheets(
    cases: Sequence[tuple[str, Excerpt]], systems: Mapping[str, Sequence[Entry]], folder: Path
) -> None:
    """Each case is a kind and a conversation. Systems that agree share a letter; key.json names them."""
    folder.mkdir(parents=True, exist_ok=True)
    chance = random.Random(0)
    key, blocks = [], []
    for number, at in enumerate(chance.sample(range(len(cases)), len(cases))):
        kind, excerpt = cases[at]
        texts = list(dict.fromkeys(entries[at].text for entries in systems.values()))
        chance.shuffle(texts)
        ids = {text: f"{number}{chr(ord('A') + letter)}" for letter, text in enumerate(texts)}
        said = [f"{note.message.author.name}: {one_line(note.message.text)}" for note in excerpt.notes]
        told = [f"[{ids[text]}] " + (text or "(not shown)").replace("\n", "\n    ") for text in texts]
        blocks.append("\n".join([f"=== {number}", *said, "---", *told]))
        key += [
            {"id": ids[entries[at].text], "system": system, "kind": kind, **asdict(entries[at])}
            for system, entries in systems.items()
        ]
    for sheet, start in enumerate(range(0, len(blocks), _CONVERSATIONS_A_SHEET)):
        page = "\n\n".join([GUIDE, *blocks[start : start + _CONVERSATIONS_A_SHEET]])
        (folder / f"sheet-{sheet:02}.txt").write_text(page + "\n", encoding="utf-8")
    (folder / "key.json").write_text(json.dumps(key, indent=1), encoding="utf-8")


def judged(folder: Path) -> dict[str, dict[str, Figures]]:
    """For each system, its figures over all conversations and over each kind."""
    text = "\n".join(path.read_text(encoding="utf-8-sig") for path in sorted(folder.glob("marks-*.txt")))
    marks = {found.upper(): (error.lower(), useful) for found, error, useful in _MARK.findall(text)}
    chatter = set(re.findall(r"^(\d+)\s+chatter", text, re.MULTILINE | re.IGNORECASE))
    groups: dict[str, dict[str, list[tuple[Entry, str, str]]]] = {}
    for row in json.loads((folder / "key.json").read_bytes()):
        if row["id"][:-1] in chatter and not row["text"]:
            continue  # Rightly left out. Chatter that is shown counts like any topic.
        if row["id"] not in marks:
            raise UserError(
                f"No marks-NN.txt in {folder} has a line for {row['id']}, such as '{row['id']} none 2'."
            )
        for kind in ("all", row["kind"]):
            marked = (Entry(row["text"], row["written"]), *marks[row["id"]])
            groups.setdefault(row["system"], {}).setdefault(kind, []).append(marked)
    return {
        system: {kind: _figures(rows) for kind, rows in kinds.items()} for system, kinds in groups.items()
    }


def _figures(rows: Sequence[tuple[Entry, str, str]]) -> Figures:
    def share(flags: list[bool]) -> float:
        return percent(sum(flags), len(flags))

    return {
        "topics": len(rows),
        "any error": share([error != "none" for _, error, _ in rows]),
        "wrong person": share([error == "misattribution" for _, error, _ in rows]),
        "true, with outcome": share([error == "none" and useful == "2" for _, error, useful in rows]),
        "written": share([told.written for told, _, _ in rows]),
        "words": round(
            mean([len(told.text.replace(" · ", " ").split()) for told, _, _ in rows if told.text] or [0]), 1
        ),
    }
