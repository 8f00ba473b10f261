"""`summbot summarize`: read a file, make its card, print it."""

import os
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from dateutil.tz import tzlocal
from rich.console import Console

from summbot.cards import Audience, Length
from summbot.chat import UserError
from summbot.cli.card_json import to_json
from summbot.cli.period import read_period
from summbot.cli.render import print_page, to_markdown
from summbot.cli.settings import load_settings
from summbot.cli.summary import appears, find_reader, find_room, make_card
from summbot.cli.wiring import load_pipeline
from summbot.config import PREFIX, EndpointSettings
from summbot.digest.excerpt import Wish
from summbot.digest.layout import lay_out
from summbot.digest.quotes import one_line
from summbot.platforms.files.formats import read_chat


def summarize_file(
    path: Path,
    *,
    room: str | None,
    user: str | None,
    since: str | None,
    until: str | None,
    query: str | None,
    model: str | None,
    output: str,
    length: Length,
    audience: Audience,
    config: Path | None,
) -> None:
    if query is not None and not query.strip():
        raise UserError("--query is empty. Ask a question, or leave it out.")
    endpoint = _endpoint(config)
    if audience != "standard" and not endpoint:
        raise UserError(
            f"--audience {audience} takes a larger model. Pass --config with a file that sets `endpoint`."
        )
    exports = read_chat(path)
    reader = None if user is None else find_reader(exports, user)
    exports = exports if room is None else find_room(exports, room)
    period = read_period(since, until, exports, datetime.now(tzlocal()))
    pipeline, missing = load_pipeline(
        model, required=model is not None, answering=bool(query), endpoint=endpoint
    )
    with Console(stderr=True).status("Summarising…"):
        card = make_card(
            exports,
            pipeline,
            period=period,
            reader=reader,
            query=query,
            wish=Wish.of(length, audience),
            with_topics=output == "json" or not query,
        )
    notices = list(missing)
    names = {export.room.id: export.room.name for export in exports}
    if reader and not appears(reader, exports):
        notices.append(f"Nobody called {one_line(reader.name)} writes or is named here.")
    if card.answer and card.answer.lines and len(exports) > 1 and output != "json":
        rooms = dict.fromkeys("#" + one_line(names[line.source.room]) for line in card.answer.lines)
        notices.insert(0, f"From {', '.join(rooms)}.")
    card = replace(card, notices=(*card.notices, *notices))
    if output == "json":
        print(to_json(card, length, names))
    elif output == "markdown":
        print(to_markdown(lay_out(card, tzlocal(), length)))
    else:
        print_page(lay_out(card, tzlocal(), length), Console())


def _endpoint(config: Path | None) -> EndpointSettings | None:
    """Never from ./config.yaml unasked: a stray file must not decide where chat is sent."""
    in_environment = any(name.upper().startswith(f"{PREFIX}ENDPOINT") for name in os.environ)
    return load_settings(config).endpoint if config or in_environment else None
