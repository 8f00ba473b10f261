"""Beam search for one prompt, with guesses at what comes next copied from the prompt.

A decoder step costs little more for several tokens than for one, and a summary mostly repeats its
source. So each step also scores a draft of the next few tokens, and the search runs ahead for as
long as the prefixes that it wants have been scored. Drafts save steps; they never decide a token.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

Prefix = tuple[int, ...]  # begins with the start token
Choices = list[tuple[int, float]]  # the likeliest next tokens, with their log-probabilities

_LONGEST_MATCH = 4
_DRAFTED_PER_MATCHED = 3  # the longer the copying has gone on, the likelier it is to go on
_SPARE_CHOICES = 8  # in case the likeliest tokens would repeat a phrase


@dataclass(frozen=True)
class Settings:
    """What the checkpoint's stored generation settings say."""

    start: int
    end: int
    forced_first: int | None = None
    length_penalty: float = 1.0
    early_stopping: bool = False
    no_repeat_ngram_size: int = 0

    def choices_needed(self, width: int) -> int:
        return width + 1 + (_SPARE_CHOICES if self.no_repeat_ngram_size else 0)


class Search:
    """Ask for `wanted` prefixes, add their choices to `scored`, `advance`, and repeat until `done`."""

    def __init__(self, source: Sequence[int], settings: Settings, width: int, max_tokens: int) -> None:
        self.scored: dict[Prefix, Choices] = {}
        self._source = source
        self._settings = settings
        self._width = width
        self._max_tokens = max_tokens
        self._beams: list[tuple[Prefix, float]] = [((settings.start,), 0.0)]
        self._finished: list[tuple[Prefix, float]] = []
        self._places: defaultdict[int, list[int]] = defaultdict(list)
        for place, token in enumerate(source):
            self._places[token].append(place)

    @property
    def done(self) -> bool:
        return not self._beams

    def results(self) -> list[tuple[Prefix, float]]:
        """Best first: the tokens written and their mean log-probability."""
        return [(prefix[1:], total / (len(prefix) - 1)) for prefix, total in self._finished]

    def wanted(self, draft_tokens: int) -> list[Prefix]:
        """Prefixes to score, each after its parent, with at most this many drafted ones."""
        needed = [prefix for prefix, _ in self._beams if prefix not in self.scored]
        drafts = [self._draft(prefix)[: draft_tokens // len(needed)] for prefix in needed]
        # The search cannot run ahead unless every beam does.
        depth = min(self._max_tokens - len(needed[0]), *map(len, drafts))
        return [
            (*prefix, *draft[:count])
            for prefix, draft in zip(needed, drafts, strict=True)
            for count in range(depth + 1)
        ]

    def _draft(self, prefix: Prefix) -> Sequence[int]:
        """What follows the place in the source that best matches the end of the prefix."""

        def matched(place: int) -> int:
            limit = min(_LONGEST_MATCH, place + 1, len(prefix))
            return next((n for n in range(limit) if self._source[place - n] != prefix[-1 - n]), limit)

        places = self._places.get(prefix[-1])
        if not places:
            return ()
        place = max(places, key=matched)
        return self._source[place + 1 : -1][: _DRAFTED_PER_MATCHED * matched(place)]

    def advance(self) -> None:
        while self._beams and all(prefix in self.scored for prefix, _ in self._beams):
            self._step()

    def _step(self) -> None:
        grown = [
            ((*prefix, token), total + log_probability)
            for prefix, total in self._beams
            for token, log_probability in self._allowed(prefix)
        ]
        grown.sort(key=lambda beam: -beam[1])
        self._finished += [beam for beam in grown[: self._width] if self._ends(beam[0])]
        self._finished = sorted(self._finished, key=self._rank, reverse=True)[: self._width]
        self._beams = [beam for beam in grown if not self._ends(beam[0])][: self._width]
        if (
            self._beams
            and len(self._finished) == self._width
            and (
                self._settings.early_stopping or self._rank(self._beams[0]) <= self._rank(self._finished[-1])
            )
        ):
            self._beams = []

    def _allowed(self, prefix: Prefix) -> Choices:
        if len(prefix) == 1 and self._settings.forced_first is not None:
            return [(self._settings.forced_first, 0.0)]
        size = self._settings.no_repeat_ngram_size
        if not size:
            return self.scored[prefix]
        seen = {prefix[start : start + size] for start in range(len(prefix) - size + 1)}
        fresh = [choice for choice in self.scored[prefix] if (*prefix, choice[0])[-size:] not in seen]
        return fresh or self.scored[prefix]

    def _ends(self, prefix: Prefix) -> bool:
        return prefix[-1] == self._settings.end or len(prefix) > self._max_tokens

    def _rank(self, beam: tuple[Prefix, float]) -> float:
        return float(beam[1] / (len(beam[0]) - 1) ** self._settings.length_penalty)
