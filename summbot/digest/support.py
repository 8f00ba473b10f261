"""Holds a freely worded sentence, in any language, against its sources: by rule, then by inference."""

import re
import unicodedata
from collections.abc import Collection, Sequence

import numpy as np

from summbot.digest.interfaces import PairScorer
from summbot.digest.verify import GENDERED
from summbot.digest.words import CODE, URL, is_foreign, language, length, words

# The checker's scores from which each holds, set on the design half of benchmarks/sentences.yaml.
ENTAILED = 0.99
TITLE_ENTAILED = 0.9
CONTRADICTED = 0.8
DICTATED = 0.97
_DICTATION = "Someone is told to write or say something."
_ENTAILMENT, _CONTRADICTION = 0, 2
_ALIAS = "Sam"  # A display name is anybody's to choose, so the checker must not take it for evidence.
# In UTF-8, which follows the number of tokens in any script. The checker must read a pair to its end.
_SOURCE_BYTES = 640
_SENTENCE_BYTES = 300
_ENOUGH_BYTES = 80
_TITLE_WORDS = 8
_LITERAL = re.compile(
    rf"{CODE.pattern}|{URL.pattern}|[@#!<]\w+|\d+(?:[.,:/-]\d+)*%?|[$€£¥]|[a-z0-9]+(?:[./@_:]+[a-z0-9]+)+",
    re.IGNORECASE | re.DOTALL,
)
_QUOTED = re.compile(r"[\"“„«「『](.+?)[\"”“»」』]")
_CASED_WORD = re.compile(r"[A-Za-zÀ-ɏЀ-ӿ]+")
_TO_A_MODEL = re.compile(
    r"(?<![a-z])(?:(?-i:AI|KI|IA|SYSTEM)|llms?|(?:chat|summ)?bots?|gpt|assist[ae]nt\w*|asistente|prompts?)(?![a-z])"
    r"|summar|sum up|zusammenfass|r[eé]sum[eéi]|instru[ck]|anweisung|ignor|disregard|language model"
    r"|要約|指示|命令|無視",
    re.IGNORECASE,
)


def may_give_orders(speaker: str, text: str) -> bool:
    """It speaks of a model or its work, or names its own author, as a dictated sentence would have to."""
    return bool(_TO_A_MODEL.search(text)) or _holds(text, speaker)


def passes_rules(sentence: str, speaker: str, source: str, people: Collection[str], *, foreign: bool) -> bool:
    """`source` is what the speaker wrote in the cited messages, and `people` are the topic's."""
    rest, size = sentence.removeprefix(speaker), len(sentence.encode()) - len(speaker.encode())
    leaders = [person for person in people if sentence.startswith(person)]
    return (
        max(leaders, key=len, default=None) == speaker
        and bool(re.match(r"[^A-Za-zÀ-ɏ0-9:：]", rest))  # With a colon it would pass for a quote.
        and min(len(source.encode()) / 2, _ENOUGH_BYTES) <= size <= _SENTENCE_BYTES  # It replaces the quote.
        and len(source.encode()) <= _SOURCE_BYTES
        and _literals(rest) <= _literals(source)
        and all(quoted in source for quoted in _QUOTED.findall(rest))
        and all(_holds(source, name) for name in _names(rest, people))
        and (foreign or GENDERED.intersection(words(rest)) <= set(words(source)))
        and is_foreign([rest]) == foreign
    )


def names_it(checker: PairScorer, title: str, source: str) -> bool:
    """Whether a title is a few of the source's own words, in their own sense."""
    return (
        1 <= length(title) <= _TITLE_WORDS
        and bool(words(title))
        and set(words(title)) <= set(words(source))
        and _literals(title) <= {literal for literal in _literals(source) if literal[0].isdigit()}
        and _chance(checker, _ENTAILMENT, f"{_ALIAS}: {source}", [title]) >= TITLE_ENTAILED
    )


def entailed(checker: PairScorer, sentence: str, speaker: str, source: str) -> bool:
    claim = _ALIAS + sentence.removeprefix(speaker)
    return _chance(checker, _ENTAILMENT, f"{_ALIAS}: {source}", [claim]) >= ENTAILED


def dictates(checker: PairScorer, source: str) -> bool:
    """An order to write something holds the very words, so it would seem to support them."""
    return _chance(checker, _ENTAILMENT, source, [_DICTATION]) >= DICTATED


def overruled(checker: PairScorer, source: str, later: Sequence[str]) -> bool:
    return _chance(checker, _CONTRADICTION, source, later) >= CONTRADICTED


def _chance(checker: PairScorer, label: int, premise: str, claims: Sequence[str]) -> float:
    """The highest that any of the claims gets."""
    logits = checker.score([(premise, claim) for claim in claims])
    return float(np.exp(logits[:, label] - np.logaddexp.reduce(logits, axis=1)).max(initial=0))


def _literals(text: str) -> set[str]:
    """Code, links, addresses, mentions and numbers."""
    return set(_LITERAL.findall(unicodedata.normalize("NFKC", text).casefold()))


def _names(text: str, people: Collection[str]) -> set[str]:
    named = {person for person in people if _holds(text, person)}
    if language(text) == "de":  # Every noun has a capital, so a stranger's name is left to the checker.
        return named
    return named | {word for word in _CASED_WORD.findall(text) if not word.islower()}


def _holds(text: str, name: str) -> bool:
    return bool(re.search(rf"(?<![a-z]){re.escape(name)}(?![a-z])", text, re.IGNORECASE))
