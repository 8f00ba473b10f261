"""Holds one written sentence against its source: first by rule, then by a trained model."""

import re
from collections.abc import Sequence
from itertools import pairwise

from summbot.digest.interfaces import PairScorer, sigmoid
from summbot.digest.words import FUNCTION_WORDS, content, stem, words, wordset

# The verifier's score from which a text may stand on a card, set on dev data. A title's is lower, because a
# phrase cut from the opening can mislead too. An answer's is higher, because replies lean on their context.
TRUSTED = {"sentence": 0.93, "title": 0.88, "answer": 0.97}
MAX_WORDS = 28
GENDERED = wordset("he she him her his hers himself herself hes shes")
NEGATIONS = wordset(
    """no not never none nobody nothing neither nor without cannot cant couldnt didnt doesnt dont hasnt
    havent hadnt isnt arent wasnt werent wont wouldnt shouldnt unable"""
)
# Words that frame what somebody said, or name a subject, without adding a fact to it.
_REPORTING = content(
    """said says asked reported announced shared suggested proposed noted mentioned wanted needed wondered
    told offered requested reminded warned flagged posted introduced looked thought recommended raised help
    advice link way know whose unable using making having showing although despite since possible"""
)
_NAMING = content(
    """question request issue problem plan options choice status setup timing date details discussion link
    help advice using choosing finding making vs versus"""
)
_IRREGULAR = {
    stem(past): stem(present)
    for past, present in re.findall(
        r"(\w+)/(\w+)",
        """grew/grow broke/break broken/break bought/buy built/build came/come chose/choose done/do found/find
        froze/freeze gave/give gone/go kept/keep knew/know left/leave lost/lose made/make meant/mean
        met/meet paid/pay ran/run saw/see seen/see sent/send sold/sell took/take taken/take went/go
        wrote/write written/write""",
    )
}
_NUMBER = re.compile(r"[$€£]?\d+(?:[.,:/-]\d+)*(?:%|[a-z]{1,3}\b)?", re.IGNORECASE)


def _stems(text: str) -> set[str]:
    return {_IRREGULAR.get(word, word) for word in content(text.replace("'s", ""))}


def adds_nothing(written: str, source: str, framing: frozenset[str] = _NAMING) -> bool:
    """Every name, number and telling word is the source's, and nobody is given a gender."""
    return (
        _stems(written) - framing <= _stems(source)
        and set(_NUMBER.findall(written.lower())) <= set(_NUMBER.findall(source.lower()))
        and not GENDERED.intersection(words(written))
    )


def passes_rules(sentence: str, speaker: str, source: str) -> bool:
    said = words(sentence)
    trigrams = list(zip(said, said[1:], said[2:], strict=False))
    return (
        sentence.startswith(speaker + " ")
        and sentence.endswith((".", "?", '"'))
        and 4 <= len(sentence.split()) <= MAX_WORDS
        and len(set(trigrams)) == len(trigrams)
        and adds_nothing(sentence, source, _REPORTING)
        and _keeps_negation(sentence, source)
    )


def _keeps_negation(sentence: str, source: str) -> bool:
    """No "not" is added, and none is dropped from a word that the sentence goes on to use."""
    if NEGATIONS.intersection(words(sentence)):
        return bool(NEGATIONS.intersection(words(source)))
    for clause in re.split(r"[.,;!?]\s", source):
        telling = [word for word in words(clause) if word in NEGATIONS or word not in FUNCTION_WORDS]
        if any(word in NEGATIONS and _stems(after) & _stems(sentence) for word, after in pairwise(telling)):
            return False
    return True


def trust(pairs: Sequence[tuple[str, str]], verifier: PairScorer | None) -> list[float]:
    """For each source and sentence, the chance that the sentence is true to it. Without a verifier, none."""
    if verifier is None or not pairs:
        return [0.0] * len(pairs)
    return [float(chance) for chance in sigmoid(verifier.score(pairs)[:, 0])]
