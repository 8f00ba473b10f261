import subprocess

from summbot.cli.demo import ROOM_FILE, play
from summbot.cli.render import to_markdown
from summbot.digest.pipeline import Pipeline
from summbot.platforms.files.formats import read_chat


async def test_the_bot_tells_the_returning_member_only_what_she_missed(monkeypatch):
    monkeypatch.setenv("SUMMBOT_TRIGGERS__MIN_UNREAD", "1000")  # A real installation's settings play no part.
    [export] = read_chat(ROOM_FILE)
    page = await play(export, Pipeline(), ["No models."])
    assert f"{len(export.messages) - 3} messages since" in page.headline
    assert "**Needs you** · Kim" in to_markdown(page)
    assert "No models." in to_markdown(page)


def test_the_demo_with_the_default_models_gives_the_final_facts(program, tmp_path):
    done = subprocess.run([program, "demo"], capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "could not be loaded" not in done.stdout, done.stderr
    assert "summaries follow" not in done.stdout
    for fact in ("sign off the 4.2 release notes", "Thursday", "checkout", "invoice"):
        assert fact in done.stdout
    assert not list(tmp_path.iterdir())
