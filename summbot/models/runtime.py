"""Open a converted model in ONNX Runtime, and cut its input into batches."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer

from summbot.models.checkpoints import ModelUnavailable

Floats = NDArray[np.float32]
Ints = NDArray[np.int64]

# Added to an attention score to hide a token.
HIDDEN = np.float32(-1e9)
# No word piece is this long on average, so text cut here still fills the model's window.
CHARACTERS_PER_TOKEN = 32
# A graph that averages a row of ones with the largest products that int8 allows.
PROBE_FILE = "probe.onnx"
PROBE_WIDTH = 64

_PROVIDERS = ["CPUExecutionProvider"]

# One pool of working memory for all the models. Each would otherwise hold on to its own peak.
onnxruntime.create_and_register_allocator(
    onnxruntime.OrtMemoryInfo(
        "Cpu", onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
    ),
    onnxruntime.OrtArenaCfg({}),
)


def open_graph(path: Path, threads: int) -> onnxruntime.InferenceSession:
    """A session that any thread may run. Zero threads means one for each core."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.enable_mem_pattern = False  # it keeps a plan for every input shape it has seen
    options.add_session_config_entry("session.use_env_allocators", "1")
    # Threads spin only briefly between operators, and sleep between runs.
    options.add_session_config_entry("session.intra_op.spin_duration_us", "100")
    options.add_session_config_entry("session.force_spinning_stop", "1")
    with _reading(path):
        if _products_overflow(path.with_name(PROBE_FILE)):
            options.add_session_config_entry("session.x64quantprecision", "1")
        return onnxruntime.InferenceSession(path, options, providers=_PROVIDERS)


def _products_overflow(probe: Path) -> bool:
    """The fast int8 kernel saturates on x86 without VNNI. The exact one takes twice as long."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(probe, options, providers=_PROVIDERS)
    return bool(session.run(None, {"ones": np.ones((4, PROBE_WIDTH), np.float32)})[0].min() < 0.99)


def open_tokenizer(folder: Path, max_tokens: int) -> Tokenizer:
    path = folder / "tokenizer.json"
    with _reading(path):
        tokenizer = Tokenizer.from_file(str(path))
    tokenizer.no_padding()
    tokenizer.enable_truncation(max_tokens)
    tokenizer.encode_special_tokens = True  # "[SEP]" in a message is text
    return tokenizer


def read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / "manifest.json"
    with _reading(path):
        return dict(json.loads(path.read_bytes()))


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the native libraries' errors share no narrower base
        raise ModelUnavailable(
            f"Cannot read {path}: {error}. Delete {path.parent} to convert the model again."
        ) from error


def tokenizable(text: str, max_tokens: int) -> str:
    """Text short enough to tokenize at once, without the lone surrogates that JSON allows."""
    return text[: max_tokens * CHARACTERS_PER_TOKEN].encode(errors="replace").decode()


def batches_by_length(lengths: Sequence[int], token_budget: int) -> Iterator[list[int]]:
    """Indices in groups of similar length, each within the budget once padded."""
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) + 1) * lengths[index] > token_budget:
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch


def padded(rows: Sequence[Sequence[int]]) -> Ints:
    table = np.zeros((len(rows), max(map(len, rows))), np.int64)
    for line, row in zip(table, rows, strict=True):
        line[: len(row)] = row
    return table


def real_tokens(rows: Sequence[Sequence[int]]) -> NDArray[np.bool_]:
    """Which cells of `padded(rows)` are not padding."""
    lengths = np.array([len(row) for row in rows])
    return np.asarray(np.arange(lengths.max()) < lengths[:, None])


def padding_bias(real: NDArray[np.bool_], queries: int) -> Floats:
    """An attention bias, [batch, 1, queries, keys], that hides the padding."""
    return np.where(real, np.float32(0), HIDDEN)[:, None, None, :].repeat(queries, axis=2)
