"""Cuts a page to what a platform can carry, between topics, and says how to get the rest."""

from bisect import bisect_left
from dataclasses import replace

from summbot.cards import Page, Platform, Section, Span

_SHORT_SPAN = 200


def fit(page: Page, platform: Platform, skip: int = 0) -> tuple[Page, int]:
    """The page without its first `skip` body sections, and where the next page begins (0 if this is all)."""
    head = [section for section in page.sections if section.role == "heading"]
    foot = [section for section in page.sections if section.role == "footer"]
    body = [section for section in page.sections if section.role == "body"][skip:]
    whole = replace(page, sections=(*head, *body, *foot)) if skip else page
    if platform.fits(whole):
        return whole, 0

    def showing(sections: list[Section]) -> Page:
        left = body[len(sections) :]
        if not left:
            return replace(page, sections=(*head, *sections, *foot))
        topics = sum(len(section.lines) > 1 for section in left)
        count, what = (topics, "topic") if topics else (len(left), "line")
        text = f"{count} more {what}{'s' * (count != 1)} did not fit. {platform.command} more shows the rest."
        more = Section(((Span(text, "muted"),),), "footer")
        return replace(page, sections=(*head, *sections, more, *foot), buttons=("more", *page.buttons))

    shown = bisect_left(range(1, len(body)), True, key=lambda count: not platform.fits(showing(body[:count])))
    if shown:
        return showing(body[:shown]), skip + shown
    rest = skip + 1 if len(body) > 1 else 0
    lines = [tuple(map(_shortened, line)) for section in body[:1] for line in section.lines]
    while lines and not platform.fits(showing([Section(tuple(lines))])):
        if len(foot) > 1:
            del foot[-2]  # The last one says how to stop cards.
        else:
            lines.pop()
    return showing([Section(tuple(lines) or ((Span("…"),),))]), rest


def _shortened(span: Span) -> Span:
    return replace(span, text=span.text[:_SHORT_SPAN] + "… ") if len(span.text) > _SHORT_SPAN else span
