"""The folder of converted models. Each is converted once, by a child process."""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Literal

from filelock import FileLock
from platformdirs import user_cache_path

from summbot.models.checkpoints import ModelUnavailable, fingerprint, locate

Kind = Literal["encoder", "finder", "scorer", "seq2seq"]

CACHE_VARIABLE = "SUMM_MODEL_CACHE"  # names that begin with SUMMBOT_ are settings
FAILURE_FILE = "failure.txt"
# Raise a number when the converter's output changes, so that old conversions are not used.
_FORMATS: dict[Kind, int] = {"encoder": 3, "finder": 1, "scorer": 3, "seq2seq": 4}


def converted(name: str, kind: Kind) -> Path:
    """The folder that holds the model in int8, converting it first if need be."""
    cache = Path(os.environ.get(CACHE_VARIABLE) or user_cache_path("summbot") / "models")
    try:
        source = locate(name)
        key = hashlib.sha256(f"{kind} {_FORMATS[kind]} {fingerprint(source)}".encode())
        folder = cache.expanduser() / f"{Path(source).name}-{key.hexdigest()[:16]}"
        if not folder.is_dir():
            folder.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(f"{folder}.lock"):
                if not folder.is_dir():
                    _convert(source, kind, folder)
    except OSError as error:
        raise ModelUnavailable(
            f"Cannot prepare the model {name}: {error}. Check the permissions and free space, "
            f"or set {CACHE_VARIABLE} to a folder that can be written."
        ) from error
    return folder


def _convert(source: str, kind: Kind, folder: Path) -> None:
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".converting-") as scratch:
        draft = Path(scratch, folder.name)
        draft.mkdir()
        # -P: a file in the user's working directory must not shadow a library.
        command = [sys.executable, "-P", "-m", "summbot.models.convert", kind, source, str(draft)]
        # Standard input and output belong to the user's pipeline.
        child = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=2, check=False)
        if (draft / FAILURE_FILE).is_file():
            raise ModelUnavailable((draft / FAILURE_FILE).read_text(encoding="utf-8"))
        if child.returncode:
            raise ModelUnavailable(
                f"Converting the model {source} stopped with status {child.returncode}. "
                "It needs free memory of about twice the model's size; free some and try again."
            )
        # onnx hides its weights from other users, whom a copy of the cache may have to serve.
        for file in draft.rglob("*.weights"):
            shutil.copymode(draft / "manifest.json", file)
        draft.rename(folder)
