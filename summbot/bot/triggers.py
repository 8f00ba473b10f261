"""Whether a return earns a card. Pure rules, each giving its reason in words that the person can read."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import time, timedelta

from summbot.config import TriggerSettings
from summbot.store.notes import Backlog
from summbot.store.positions import Verdict

DAY = timedelta(days=1)
STALE_AFTER = timedelta(minutes=10)


@dataclass(frozen=True, slots=True)
class Return:
    backlog: Backlog
    away: timedelta  # Since the person was last active in the room.
    delay: timedelta = timedelta(0)  # Between the return and our hearing of it.
    off: bool = False
    muted: bool = False
    quiet: bool = False
    earlier_cards: tuple[timedelta, ...] = ()  # How long ago each unrequested one was.


def cooldown(rules: TriggerSettings) -> timedelta:
    return rules.min_away if rules.cooldown is None else rules.cooldown


def judge(rules: TriggerSettings, back: Return) -> Verdict:
    if objection := next(_objections(rules, back), None):
        rule, reason = objection
        return Verdict(False, reason, rule)
    return Verdict(
        True,
        f"you were away for {spell(back.away)} (min_away is {spell(rules.min_away)}) and missed"
        f" {back.backlog.messages} messages (min_unread is {rules.min_unread})",
    )


def _objections(rules: TriggerSettings, back: Return) -> Iterator[tuple[str, str]]:
    """Each rule that is not met, by name, with its reason."""
    backlog = back.backlog
    min_words = 2 * rules.min_unread if rules.min_words is None else rules.min_words
    if back.off:
        yield "off", "you turned cards off"
    if back.muted:
        yield "muted", "you muted the room"
    if back.away < rules.min_away:
        away, least = spell(back.away), spell(rules.min_away)
        yield "min_away", f"you had been active there {away} before (min_away is {least})"
    if backlog.messages < rules.min_unread:
        missed = f"{backlog.messages} of the {rules.min_unread} messages"
        yield "min_unread", f"you missed only {missed} needed (min_unread)"
    if backlog.speakers < rules.min_speakers:
        people = f"{backlog.speakers} of the {rules.min_speakers} people"
        yield "min_speakers", f"only {people} needed had spoken (min_speakers)"
    if backlog.words < min_words:
        words = f"{backlog.words} of the {min_words} words"
        yield "min_words", f"the conversation had only {words} needed (min_words)"
    if back.delay > STALE_AFTER:
        yield "late", f"I heard of your return {spell(back.delay)} late"
    if back.quiet:
        yield "quiet", "it was within your quiet hours"
    if back.earlier_cards and (latest := min(back.earlier_cards)) < cooldown(rules):
        ago, least = spell(latest), spell(cooldown(rules))
        yield "cooldown", f"there had been a card {ago} before (cooldown is {least})"
    if sum(age < DAY for age in back.earlier_cards) >= rules.daily_cap:
        yield "daily_cap", f"the limit of {rules.daily_cap} cards a day was reached (daily_cap)"


def within(hours: tuple[time, time], now: time) -> bool:
    start, end = hours
    return start <= now < end if start < end else not end <= now < start


def spell(duration: timedelta) -> str:
    seconds = max(0, int(duration.total_seconds()))
    for unit, size in (("d", 86_400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * size or seconds == size:
            return f"{seconds // size}{unit}"
    return f"{seconds}s"
