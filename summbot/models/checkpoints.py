"""What a model's name stands for: a preset, a hub id, a model folder or an adapter folder."""

import hashlib
import json
from pathlib import Path

from summbot.chat import UserError
from summbot.models import shipped

PRESETS = {"flan-t5": str(shipped.WEIGHTS / "writer"), "pegasus": "google/pegasus-cnn_dailymail"}
REVISIONS = {
    "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7": "b5113eb38ab63efdd7f280f8c144ea8b13f978ce",
    "cross-encoder/nli-MiniLM2-L6-H768": "b95119ce93d3e065de6214e38cd4a97b0f2f2c6d",
    "deepset/roberta-base-squad2": "adc3b06f79f797d1c575d5479d6f5efe54a9e3b4",
    "google/flan-t5-base": "7bcac572ce56db69c1ea7c8af255c5d7c9672fc2",
    "google/flan-t5-small": "0fc9ddf78a1e988dac52e2dac162b0ede4fd74ab",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
}
ADAPTER_CONFIG = "adapter_config.json"
# Training leaves a file of this name in a full model folder that it taught our prompts.
TUNED_MARKER = "summbot.json"

_MODEL_SUFFIXES = {".bin", ".json", ".model", ".safetensors", ".txt"}
_LARGEST_HASHED_FILE = 64 * 2**20


class ModelUnavailable(UserError):
    """A model could not be fetched, converted or opened."""


def resolve_preset(name: str) -> str:
    """The hub id or folder behind a preset. Any other name is returned as it is."""
    return PRESETS.get(name, name)


def locate(name: str) -> str:
    """The absolute path of a folder, or else the hub id."""
    path = Path(name).expanduser()
    if name and path.is_dir():
        return str(path.resolve())
    if name.startswith(("/", ".", "~")) or path.exists():
        raise ModelUnavailable(
            f"The model {name!r} is not a folder. Name a preset ({', '.join(PRESETS)}), "
            "a Hugging Face id, or a folder that holds a model."
        )
    return name


def adapter_base(source: str) -> str | None:
    """The model that an adapter folder was trained on, or None for anything else."""
    config = Path(source, ADAPTER_CONFIG)
    if not config.is_file():
        return None
    try:
        base = locate(json.loads(config.read_bytes())["base_model_name_or_path"])
    except (OSError, ValueError, KeyError, TypeError):
        base = None
    if not base or Path(base, ADAPTER_CONFIG).is_file():
        raise ModelUnavailable(f"{config} must be JSON that names a full model in base_model_name_or_path.")
    return base


def fingerprint(source: str) -> str:
    """Text that changes whenever the weights do, found without the network."""
    folder = Path(source)
    if not folder.is_dir():
        return f"{source}@{REVISIONS.get(source, 'main')}"
    base = adapter_base(source)
    files = sorted([*folder.glob("adapter_*"), *folder.glob("student.*")] if base else folder.glob("*"))
    parts = [_file_fingerprint(file) for file in files if file.suffix in _MODEL_SUFFIXES]
    return " ".join([*parts, fingerprint(base)] if base else parts)


def _file_fingerprint(file: Path) -> str:
    status = file.stat()
    if status.st_size > _LARGEST_HASHED_FILE:  # hashing gigabytes would slow every start
        return f"{file.resolve()}:{status.st_size}:{status.st_mtime_ns}"
    return f"{file.name}:{hashlib.sha256(file.read_bytes()).hexdigest()}"
