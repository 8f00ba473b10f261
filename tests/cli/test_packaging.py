"""The wheel, unpacked away from the checkout, and the models that it needs."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest
from hatchling.builders.wheel import WheelBuilder

from summbot.cli.wiring import load_models
from summbot.config import ModelSettings
from summbot.models import encoder, seq2seq, shipped
from summbot.models.cache import CACHE_VARIABLE, converted
from summbot.models.checkpoints import REVISIONS, adapter_base, locate
from summbot.platforms.slack.manifest import creation_link

ROOT = Path(__file__).parents[2]
MAIN = "import sys, summbot.cli.app as app; assert app.__file__.startswith(sys.argv.pop(1)); app.main()"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(folder), versions=["standard"])
    with ZipFile(wheel) as archive:
        archive.extractall(folder / "site")
    return folder / "site"


@pytest.fixture
def installed(site, tmp_path):
    def call(*arguments, **variables):
        environment = os.environ | {"PYTHONPATH": str(site)} | variables
        command = [sys.executable, "-B", "-c", MAIN, site, *arguments]
        return subprocess.run(
            command, cwd=tmp_path, env=environment, input="", capture_output=True, text=True
        )

    return call


def files(folder):
    found = {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}
    return {path for path in found if "__pycache__" not in path.parts}


def test_the_wheel_holds_the_whole_package_and_nothing_else(site, installed):
    [metadata] = site.glob("*.dist-info")
    assert set(site.iterdir()) == {site / "summbot", metadata}
    assert files(site / "summbot") == files(ROOT / "summbot")
    assert "summbot = summbot.cli.app:main" in (metadata / "entry_points.txt").read_text()
    assert creation_link() in installed("init", "--slack").stdout


def test_the_models_are_pinned_and_a_copy_of_them_needs_no_hub(installed, tmp_path, monkeypatch):
    used = {}

    def recorded(name, kind):
        used[name] = converted(name, kind)
        return used[name]

    for module in (encoder, seq2seq):
        monkeypatch.setattr(module, "converted", recorded)
    assert load_models(ModelSettings().name)[1] == []
    sources = {adapter_base(locate(name)) or name for name in [*used, shipped.CHECKER]}
    assert {source for source in sources if not source.startswith(str(shipped.WEIGHTS))} <= REVISIONS.keys()

    for folder in used.values():
        shutil.copytree(folder, tmp_path / "copy" / folder.name, copy_function=shutil.copyfile)
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty"), CACHE_VARIABLE: "elsewhere"}
    done = installed("fetch", "copy", **offline)
    shutil.rmtree(tmp_path / "copy")
    assert (done.returncode, done.stderr) == (0, "")


def test_a_model_that_cannot_be_fetched_exits_2(summbot, monkeypatch, without_models):
    monkeypatch.setenv(CACHE_VARIABLE, without_models[CACHE_VARIABLE])
    result = summbot("fetch")
    assert (result.status, result.out) == (2, "")
    assert "Cannot prepare the model" in result.err
