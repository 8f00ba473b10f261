"""Hands the models to the pipeline."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from summbot.config import EndpointSettings, ModelSettings
from summbot.digest.interfaces import Larger, Models, Readers, Writer
from summbot.digest.pipeline import Pipeline
from summbot.models import shipped
from summbot.models.checkpoints import ModelUnavailable
from summbot.models.encoder import load_encoder, load_finder, load_pair_scorer
from summbot.models.heads import Head
from summbot.models.seq2seq import load_seq2seq

log = logging.getLogger(__name__)
Loaded = TypeVar("Loaded")

NO_WRITER = "The summary model could not be loaded, so this card is made of quotes."
INCOMPLETE = "Some models could not be loaded, so this card is rougher and quotes more."


def load_models(
    name: str,
    *,
    threads: int = 0,
    answering: bool = True,
    weights: Path = shipped.WEIGHTS,
    load_writer: Callable[..., Writer] = load_seq2seq,
    endpoint: EndpointSettings | None = None,
) -> tuple[Models, list[ModelUnavailable]]:
    """Whatever loads, and the reason for each model that does not. The endpoint is not called."""
    failures: list[ModelUnavailable] = []

    def load(loader: Callable[..., Loaded], source: str | Path) -> Loaded | None:
        try:
            return loader(str(source), threads=threads)
        except ModelUnavailable as error:
            failures.append(error)
            return None

    writer = load(load_writer, name)
    meaning = load(load_encoder, shipped.MEANING)
    role = load(load_encoder, weights / "role") if meaning else None
    readers = None
    if meaning and role:
        readers = Readers(meaning, role, Head(weights / "linker.onnx"), Head(weights / "selector.onnx"))
    verifier = load(load_pair_scorer, weights / "verifier") if writer else None
    finder = load(load_finder, weights / "finder") if readers and answering else None
    larger = None
    if endpoint and (checker := load(load_pair_scorer, shipped.CHECKER)):
        from summbot.models.endpoint import Endpoint  # aiohttp is slow to import, and most files need none.

        larger = Larger(Endpoint(endpoint), checker)
    return Models(readers, writer, verifier, finder, larger), failures


def load_pipeline(
    name: str | None = None, *, required: bool = False, **options: Any
) -> tuple[Pipeline, tuple[str, ...]]:
    """The pipeline, and what its cards must say about missing models. Each remedy goes to the log."""
    models, failures = load_models(ModelSettings().name if name is None else name, **options)
    if required and not models.writer:
        raise failures[0]
    for failure in failures:
        log.warning("%s", failure)
    return Pipeline(models), (INCOMPLETE if models.writer else NO_WRITER,) if failures else ()
