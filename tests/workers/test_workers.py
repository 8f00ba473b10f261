import asyncio
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import pytest

from summbot.bot.lanes import Lanes
from summbot.chat import UserError
from summbot.cli.settings import load_settings
from summbot.cli.worker import remote_writer
from summbot.digest.interfaces import Models
from summbot.digest.pipeline import Pipeline
from summbot.models import remote
from summbot.models.encoder import load_pair_scorer
from summbot.models.shipped import WEIGHTS
from tests.bot.harness import TALK, Writer, running, until
from tests.workers.conftest import eventually

PROMPTS = [f"Summarize: {author}: {text}" for author, text in TALK]
FAILED = "The model failed"


def texts(written):
    return [[text for text, _ in candidates] for candidates in written]


def test_a_killed_workers_job_goes_to_the_other(server, model, local, start_workers):
    workers, writer = start_workers(2), remote_writer(model)
    long_job = {"prompts": PROMPTS * 6, "max_tokens": 30, "candidates": 3}
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(writer.generate, **long_job)
        [victim] = eventually(lambda: [each for each in workers if each.jobs])
        victim.kill()
        assert not answer.done()
        assert texts(local.generate(**long_job)) == texts(answer.result())
    [survivor] = set(workers) - {victim}
    assert survivor.jobs == victim.jobs
    assert (writer.identity, writer.knows("{"), writer.knows("a")) == (local.identity, False, True)

    with pytest.raises(RuntimeError):
        writer.generate(PROMPTS, max_tokens=0)
    assert writer.generate(PROMPTS[:1], max_tokens=5) == local.generate(PROMPTS[:1], max_tokens=5)
    assert not server.client.keys("summbot:request:*") + server.client.keys("summbot:answer:*")
    survivor.process.terminate()
    assert survivor.process.wait(60) == 0


async def test_whoever_waits_overtakes_the_background(server, model, start_workers):
    writer, lanes, finished = remote_writer(model), Lanes(model), []

    async def ask(urgent):
        await lanes.write.run(lambda: writer.generate(PROMPTS, max_tokens=8), urgent=urgent)
        finished.append(urgent)

    async with asyncio.TaskGroup() as tasks:
        for count, urgent in enumerate([False, False, False, True], 1):
            tasks.create_task(ask(urgent))
            await until(lambda count=count: server.queued() == count)
        await asyncio.to_thread(start_workers, 1)
    lanes.close()
    assert finished == [True, False, False, False]


async def test_without_the_broker_cards_are_quotes_until_it_is_back(server, model, start_workers, tmp_path):
    [worker], verifier = start_workers(1), load_pair_scorer(str(WEIGHTS / "verifier"))
    pipeline = Pipeline(Models(writer=remote_writer(model), verifier=verifier))
    async with running(tmp_path / "data", pipeline=pipeline, model=model) as world:

        async def card_for(room):
            await world.room(room)
            await world.talk(room)
            return (await world.ask("1h", room)).text

        assert FAILED not in await card_for("before")
        jobs = len(worker.jobs)
        assert jobs
        server.stop()
        quoted = await card_for("during")
        assert FAILED in quoted
        assert "wildcard certificate" in quoted
        server.start()
        await asyncio.sleep(remote.PAUSE_SECONDS)
        assert FAILED not in (await world.ask("1h", "during")).text
        assert len(worker.jobs) > jobs


def test_with_no_worker_a_job_fails_and_its_text_expires(server, model, local):
    writer = remote_writer(model.model_copy(update={"timeout": timedelta(seconds=1)}))
    for reason in ("none answered", "a moment ago"):
        with pytest.raises(remote.WorkersUnavailable, match=reason):
            writer.generate(PROMPTS, max_tokens=8)
    eventually(lambda: not server.client.keys("summbot:request:*") and not server.queued())


def test_a_worker_needs_a_broker(tmp_path):
    program = Path(sys.executable).with_name("summbot")
    result = subprocess.run([program, "worker"], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 2
    assert "model.broker" in result.stderr


@pytest.mark.parametrize("url", ["amqp://:hunter2@127.0.0.1", "redis://:hunter2@127.0.0.1/x", "hunter2"])
def test_a_wrong_broker_is_named_without_its_password(url, monkeypatch):
    monkeypatch.setenv("SUMMBOT_MODEL__BROKER", url)
    with pytest.raises(UserError, match=r"model\.broker: write redis://") as refusal:
        load_settings(None)
    assert "hunter2" not in str(refusal.value)


async def test_rooms_are_prepared_side_by_side_and_a_waiting_person_is_not_held_up(model, tmp_path):
    pipeline = Writer()
    pipeline.gate.clear()
    settings = {"model": model.model_copy(update={"workers": 2}), "triggers": {"min_away": "1s"}}
    async with running(tmp_path / "data", pipeline=pipeline, **settings) as world:
        for room in ("a", "b", "c"):
            await world.room(room)
        await world.miss("a", "b", "c")
        await until(lambda: len(pipeline.calls) == 2)
        await world.feed(world.command("2h", "c"))
        await until(lambda: len(pipeline.calls) == 3)
        pipeline.gate.set()
        [card] = await world.news()
        assert "Written from" in card.text
