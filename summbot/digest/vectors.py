"""Each message becomes two vectors on arrival: what it is about (meaning), and what it does (role)."""

from collections.abc import Sequence

import numpy as np

from summbot.digest.interfaces import Encoder, Floats
from summbot.digest.words import MENTION, URL

WIDTH = 384


def as_read(text: str) -> str:
    """What the encoders see: no handles, and a link as the words in its address."""
    text = URL.sub(lambda url: "link " + url[0].split("//")[-1].removeprefix("www.")[:50], text[:1000])
    return MENTION.sub("@", text)


def embed(encoder: Encoder, texts: Sequence[str]) -> list[bytes]:
    distinct = list(dict.fromkeys(map(as_read, texts)))
    if not distinct:
        return []
    vectors = encoder.embed(distinct)
    packed = np.rint(127 * vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.int8)
    by_text = {text: row.tobytes() for text, row in zip(distinct, packed, strict=True)}
    return [by_text[as_read(text)] for text in texts]


def unpack(vectors: Sequence[bytes]) -> Floats:
    """Rows of about unit length, or zeros where no model has read the message."""
    joined = b"".join(vector.ljust(WIDTH, b"\0") for vector in vectors)
    return np.frombuffer(joined, dtype=np.int8).reshape(-1, WIDTH).astype(np.float32) / np.float32(127)
