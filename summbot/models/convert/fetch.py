"""Bring a checkpoint's files to this machine."""

from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import snapshot_download

from summbot.models.checkpoints import REVISIONS, ModelUnavailable, adapter_base

_SMALL_FILES = ["*.json", "*.model", "merges.txt", "vocab.txt"]


@dataclass(frozen=True)
class Checkpoint:
    base: Path
    adapter: Path | None
    commit: str  # of the base, when it came from the hub


def fetch(source: str) -> Checkpoint:
    base = adapter_base(source)
    adapter = Path(source) if base else None
    name = base or source
    if Path(name).is_dir():
        if not Path(name, "config.json").is_file():
            raise ModelUnavailable(
                f"The folder {name} has no config.json. Name the folder that the model was saved in."
            )
        return Checkpoint(Path(name), adapter, commit="")
    folder = _download(name, "model*.safetensors")
    if not any(folder.glob("model*.safetensors")):
        folder = _download(name, "pytorch_model*.bin")
    return Checkpoint(folder, adapter, commit=folder.name)


def _download(name: str, weights: str) -> Path:
    try:
        patterns = [*_SMALL_FILES, weights]
        return Path(snapshot_download(name, revision=REVISIONS.get(name), allow_patterns=patterns))
    except Exception as error:  # the client lets its HTTP library's errors through
        raise ModelUnavailable(
            f"Cannot download the model {name}: {first_line(error)}. Check the name and the "
            "connection to Hugging Face (a private model needs HF_TOKEN), or download it on "
            "another machine and give its folder as the model's name."
        ) from error


def first_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".:")
