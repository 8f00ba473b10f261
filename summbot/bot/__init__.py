"""The bot, decided once for every platform."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing

from summbot.bot.bot import Bot
from summbot.bot.context import Clock, Context, utc_now
from summbot.bot.lanes import Lanes
from summbot.cards import Platform
from summbot.chat import first_of
from summbot.config import Settings
from summbot.digest.pipeline import Pipeline
from summbot.store import Store
from summbot.store.database import claim


async def serve(
    settings: Settings,
    platforms: Sequence[Platform],
    pipeline: Pipeline,
    notices: Sequence[str] = (),
    *,
    clock: Clock = utc_now,
    on_start: Callable[[Bot], None] = lambda _: None,
) -> None:
    """Run until cancelled, or until a `UserError` stops everything. `notices` go on every card."""
    with ExitStack() as stack:
        stack.enter_context(claim(settings.data_dir))
        stores = [stack.enter_context(closing(Store(settings.data_dir, each.name))) for each in platforms]
        lanes = stack.enter_context(closing(Lanes(settings.model)))
        try:
            async with asyncio.TaskGroup() as tasks:
                for platform, store in zip(platforms, stores, strict=True):
                    bot = Bot(Context(settings, platform, store, clock), pipeline, lanes, notices)
                    tasks.create_task(bot.run())
                    on_start(bot)
        except ExceptionGroup as group:
            raise first_of(group) from None
