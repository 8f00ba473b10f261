"""What the pipeline needs from models and caches."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]


class Model(Protocol):
    @property
    def identity(self) -> str:
        """Changes whenever the weights do."""


class Encoder(Model, Protocol):
    def embed(self, texts: Sequence[str]) -> Floats: ...


class PairScorer(Model, Protocol):
    def score(self, pairs: Sequence[tuple[str, str]]) -> Floats: ...


class Finder(Model, Protocol):
    def find(self, query: str, pages: Sequence[Sequence[str]]) -> list[Floats]:
        """For each line of each page, the log odds that it answers."""


class Head(Model, Protocol):
    """A small trained network over features and vectors."""

    def run(self, inputs: Mapping[str, NDArray[Any]]) -> Floats: ...


class Writer(Model, Protocol):
    @property
    def follows_instructions(self) -> bool: ...

    def knows(self, character: str) -> bool: ...

    def generate(
        self, prompts: Sequence[str], *, max_tokens: int | Sequence[int], candidates: int = 1
    ) -> list[list[tuple[str, float]]]:
        """For each prompt, texts with their mean log-probability, best first."""


class Endpoint(Model, Protocol):
    def complete(self, turns: Sequence[Mapping[str, str]], schema: Mapping[str, Any]) -> str | None:
        """A chat model's whole reply, or None if it is not to be asked now. Raises `UserError`."""


@dataclass(frozen=True, slots=True)
class Larger:
    """A model on a server, and the local one that checks it. Its labels: entailed, neutral, contradicted."""

    endpoint: Endpoint
    checker: PairScorer


@dataclass(frozen=True, slots=True)
class Readers:
    """The small models that read messages. The heads are trained on the encoders, so they come together."""

    meaning: Encoder
    role: Encoder
    linker: Head
    selector: Head


@dataclass(frozen=True, slots=True)
class Models:
    """Any may be missing: the pipeline then ranks without supervision and quotes."""

    readers: Readers | None = None
    writer: Writer | None = None
    verifier: PairScorer | None = None
    finder: Finder | None = None
    larger: Larger | None = None


class Memo(Protocol):
    """Where finished work is kept. Keys cover content and model, so an entry is never stale."""

    def get(self, key: str) -> str | None: ...

    def put(self, key: str, value: str, room: str, topic: str) -> None:
        """`value` holds text from this topic, and must go when one of its messages is edited or deleted."""


class NoMemo:
    """For work that is done once."""

    def get(self, key: str) -> str | None:
        return None

    def put(self, key: str, value: str, room: str, topic: str) -> None:
        pass


def sigmoid(logits: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2), dtype=np.float32)
