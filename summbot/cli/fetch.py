"""`summbot fetch`: download and convert the models ahead of time."""

import os
from pathlib import Path

from summbot.chat import UserError
from summbot.cli.settings import load_settings
from summbot.cli.wiring import load_models
from summbot.config import EndpointSettings
from summbot.models.cache import CACHE_VARIABLE


def prepare_models(name: str, endpoint: EndpointSettings | None) -> str:
    """Loading a model is what fetches it, and shows that it is whole."""
    _, failures = load_models(name, threads=1, endpoint=endpoint)
    if failures:
        raise UserError(" ".join(map(str, failures)))
    return f"{name} and the other models load, and need no network"


def fetch_models(folder: Path | None, model: str | None, config: Path | None) -> None:
    if folder:
        os.environ[CACHE_VARIABLE] = str(folder.absolute())
    settings = load_settings(config)
    print(f"Done: {prepare_models(model or settings.model.name, settings.endpoint)}.")
    if folder:
        print(f"Copy {folder} to the other machine, and there set {CACHE_VARIABLE} to its path.")
