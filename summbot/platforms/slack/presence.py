"""Notice silent readers coming back. Slack sends apps no presence events, so it has to be asked."""

import asyncio
from datetime import UTC, datetime

from summbot.chat import Active, Inbox
from summbot.platforms.slack.api import Api, Refused

CALL_SECONDS = 1.25  # 48 calls a minute, of the 50 allowed.
ROUND_SECONDS = 2.0  # The pause between rounds.
MAX_WATCHED = 240  # So that a round takes five minutes at most.


async def watch_presence(api: Api, inbox: Inbox) -> None:
    away: set[str] = set()
    while True:
        watched = (await inbox.awaited())[:MAX_WATCHED]
        away &= set(watched)
        for person in watched:
            try:
                presence = (await api.insist("users.getPresence", user=person)).get("presence")
            except Refused:  # Someone from another organisation, or a closed account.
                presence = None
            if presence == "away":
                away.add(person)
            elif presence == "active" and person in away:
                await inbox.accept([Active(None, person, datetime.now(UTC))])
                away.remove(person)
            await asyncio.sleep(CALL_SECONDS)
        await asyncio.sleep(ROUND_SECONDS)
