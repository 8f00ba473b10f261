"""What the bot tells its operator, as metrics and log events. No label holds a name, an id or text."""

import logging
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from prometheus_client import Counter, Gauge, Histogram

from summbot.cards import Card
from summbot.chat import Message
from summbot.store import Store
from summbot.store.outbox import Entry

log = logging.getLogger(__name__)

_SECONDS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300, 3600)
_LAG = Histogram(
    "summbot_ingest_lag_seconds", "From a message's sending to its storing.", ["platform"], buckets=_SECONDS
)
_LATENCY = Histogram(
    "summbot_card_latency_seconds",
    "From owing a card to showing its first version, and its final one.",
    ["platform", "cause", "version"],
    buckets=_SECONDS,
)
_UNDECRYPTABLE = Counter("summbot_undecryptable_events", "Messages that came without a key.", ["platform"])
_WITHHELD = Counter("summbot_cards_withheld", "Returns that brought no card.", ["platform", "reason"])
_FAILURES = Counter("summbot_delivery_failures", "Failed tries to deliver.", ["platform", "outcome"])
_LINES = Counter("summbot_card_lines", "Lines of finished cards, quoted or written.", ["platform", "kind"])
_QUEUED = Gauge(
    "summbot_queue_depth", "Messages to link, and cards to send or update.", ["platform", "queue"]
)
_FEEDBACK = Gauge("summbot_feedback", "Stored ratings of cards.", ["platform", "rating"])

Failure = Literal["retried", "dropped", "failed"]
_FAILURE_LOGS: dict[Failure, tuple[int, str]] = {
    "retried": (logging.INFO, "A card will be tried again: %s"),
    "dropped": (logging.WARNING, "A card was dropped: %s"),
    "failed": (logging.ERROR, "A card failed with %s."),
}


@dataclass(frozen=True, slots=True)
class Record:
    platform: str

    def stored(self, message: Message, now: datetime) -> None:
        _LAG.labels(self.platform).observe(_seconds(message.time or now, now))
        _UNDECRYPTABLE.labels(self.platform).inc(message.unreadable)

    def withheld(self, rule: str) -> None:
        _WITHHELD.labels(self.platform, rule).inc()
        self._log(logging.INFO, "card_withheld", "Withheld a card (%s).", rule, reason=rule)

    def sent(self, entry: Entry, card: Card, now: datetime) -> None:
        seconds = _seconds(entry.created, now)
        _LATENCY.labels(self.platform, entry.cause, "first").observe(seconds)
        size = {"rooms": len(card.rooms), "messages": sum(room.message_count for room in card.rooms)}
        fields = {"card": entry.key, "cause": entry.cause, "seconds": seconds} | size
        self._log(logging.INFO, "card_sent", "Sent a card after %.2f s.", seconds, **fields)

    def finished(self, entry: Entry, card: Card, now: datetime) -> None:
        _LATENCY.labels(self.platform, entry.cause, "final").observe(_seconds(entry.created, now))
        lines = [line for room in card.rooms for topic in room.topics for line in topic.lines]
        kinds = [line.kind for line in (*lines, *(card.answer.lines if card.answer else ()))]
        for kind in ("quote", "summary"):
            _LINES.labels(self.platform, kind).inc(kinds.count(kind))

    def failure(self, entry: Entry, outcome: Failure, why: str) -> None:
        _FAILURES.labels(self.platform, outcome).inc()
        level, text = _FAILURE_LOGS[outcome]
        self._log(level, f"card_{outcome}", text, why, card=entry.key, tries=entry.failures + 1)

    def connection(self, connected: bool) -> None:
        state = "connected" if connected else "disconnected"
        self._log(logging.INFO, state, "%s", f"{self.platform.title()} is {state}.")

    def storage_failed(self, why: str) -> None:
        text = "Cannot write to the database (%s). Is the disk full?"
        self._log(logging.ERROR, "storage_failed", text, why, error=why)

    def levels(self, store: Store) -> None:
        """What is read off the store when someone asks, and not counted as it happens."""
        _QUEUED.labels(self.platform, "link").set(store.notes.total_to_read())
        for stage in ("send", "update"):
            _QUEUED.labels(self.platform, stage).set(store.outbox.count(stage))
        for rating, count in zip(("useful", "not_useful"), store.people.ratings(), strict=True):
            _FEEDBACK.labels(self.platform, rating).set(count)

    def _log(self, level: int, event: str, text: str, value: object, /, **fields: object) -> None:
        log.log(level, text, value, extra={"event": event, "platform": self.platform} | fields)


def _seconds(start: datetime, end: datetime) -> float:
    return round(max(0, (end - start).total_seconds()), 3)  # Another machine's clock may be ahead.
