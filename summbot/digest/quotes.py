"""A speaker's own words, cut to the part that matters. Every cut is marked."""

import re
from collections.abc import Callable, Sequence

from summbot.digest.words import CODE, URL, content, length

QUOTE_WORDS = 32
_MAX_CHARS = 400
_MAX_SENTENCES = 40
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)\s+|(?<=[。！？])|\s*\n\s*")
_TAKES_BACK = re.compile(
    r"\W*(?:but|however|actually|except|unless|though|wait|oh wait|no|not|nope|scratch|sorry|edit|"
    r"correction|jk|just kidding|never ?mind|nvm|only if|update|turns out)\b",
    re.IGNORECASE,
)
_UNPRINTABLE = re.compile(
    r"\x1b\[[\d;]*[a-zA-Z]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)

Scorer = Callable[[Sequence[str]], Sequence[float]]


def one_line(text: str) -> str:
    return " ".join(_UNPRINTABLE.sub(" ", text).split())


def most_content(passages: Sequence[str]) -> list[float]:
    return [len(content(passage)) for passage in passages]


def quote(text: str, score: Scorer = most_content, limit: int = QUOTE_WORDS) -> str:
    """The whole text if it is short, or else its best run of sentences."""
    text = CODE.sub(lambda code: _clip(one_line(code[0]), 12, 80), text.strip())
    text = URL.sub(lambda url: url[0] if len(url[0]) <= 100 else url[0].split("//")[-1][:40] + "…", text)
    sentences = [sentence for part in _SENTENCE_END.split(text) if (sentence := one_line(part))]
    if length(text) <= limit + 4 or len(sentences) < 2:
        return _clip(one_line(text), 2 * limit, _MAX_CHARS)
    starts = list(range(len(sentences)))
    if len(starts) > _MAX_SENTENCES:
        starts = starts[: _MAX_SENTENCES // 2] + starts[-_MAX_SENTENCES // 2 :]
    runs: dict[int, int] = {}
    for start in starts:
        runs.setdefault(_end_of_run(sentences, start, limit), start)
    scores = score([" ".join(sentences[start:end]) for end, start in runs.items()]) if len(runs) > 1 else [0]
    end, start = list(runs.items())[max(range(len(runs)), key=scores.__getitem__)]
    kept = _clip(" ".join(sentences[start:end]), 2 * limit, _MAX_CHARS)
    return ("… " if start else "") + kept + (" …" if end < len(sentences) and not kept.endswith("…") else "")


def _end_of_run(sentences: Sequence[str], start: int, limit: int) -> int:
    """As many sentences as fit, enough to say something, and any that takes back the one before."""
    end, used = start + 1, length(sentences[start])
    while end < len(sentences) and (
        used < limit / 3 or used + length(sentences[end]) <= limit or _TAKES_BACK.match(sentences[end])
    ):
        used += length(sentences[end])
        end += 1
    return end


def _clip(text: str, words: int, characters: int) -> str:
    kept = " ".join(text.split(" ")[:words])
    if len(kept) > characters:
        kept = (
            kept[:characters].rsplit(" ", 1)[0]
            if " " in kept[characters // 2 : characters]
            else kept[:characters]
        )
    return text if kept == text else kept + " …"
