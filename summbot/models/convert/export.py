"""Load a checkpoint, merge its adapter, and write everything that serving needs."""

import json
import warnings
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
import transformers
from safetensors import safe_open

from summbot.models import student
from summbot.models.checkpoints import TUNED_MARKER
from summbot.models.convert.bert import export_bert
from summbot.models.convert.calibrate import record_input_peaks
from summbot.models.convert.deberta import export_deberta
from summbot.models.convert.fetch import Checkpoint
from summbot.models.convert.graph import Graph
from summbot.models.convert.seq2seq import export_seq2seq
from summbot.models.convert.student import export_student
from summbot.models.runtime import PROBE_FILE, PROBE_WIDTH
from summbot.models.student.writer import ENCODER_FOLDER

_LOADERS: dict[str, Any] = {
    "encoder": transformers.AutoModel,
    "finder": transformers.AutoModelForQuestionAnswering,
    "scorer": transformers.AutoModelForSequenceClassification,
    "seq2seq": transformers.AutoModelForSeq2SeqLM,
}


def quieten_libraries() -> None:
    transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    warnings.filterwarnings("ignore", "Input and output embeddings are no longer tied")  # T5's never were.


def export(kind: str, checkpoint: Checkpoint, folder: Path) -> None:
    quieten_libraries()
    if kind == "seq2seq" and checkpoint.adapter and (checkpoint.adapter / student.DESCRIPTION).is_file():
        (folder / ENCODER_FOLDER).mkdir()
        export("encoder", checkpoint, folder / ENCODER_FOLDER)
        manifest = export_student(checkpoint.adapter, folder)
    else:
        manifest = _export_transformer(kind, checkpoint, folder)
    _write_probe(folder / PROBE_FILE)
    manifest["identity"] = f"{folder.name}{checkpoint.commit[:8]}"
    (folder / "manifest.json").write_text(json.dumps(manifest))


def _export_transformer(kind: str, checkpoint: Checkpoint, folder: Path) -> dict[str, Any]:
    model = load_checkpoint(kind, checkpoint)
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(checkpoint.base)
    tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"))
    record_input_peaks(model, tokenizer)
    if kind == "seq2seq":
        return export_seq2seq(model, folder) | {
            "follows_instructions": follows_instructions(checkpoint, model)
        }
    if kind == "scorer" and model.config.model_type == "deberta-v2":
        return export_deberta(model, folder)
    segments = "token_type_ids" in tokenizer.model_input_names
    return export_bert(model, folder, classify=kind == "scorer", segments=segments)


def follows_instructions(checkpoint: Checkpoint, model: Any) -> bool:
    tuned = checkpoint.adapter is not None or (checkpoint.base / TUNED_MARKER).is_file()
    return tuned or model.config.model_type == "t5"


def _write_probe(path: Path) -> None:
    mean = SimpleNamespace(
        weight=torch.full((PROBE_WIDTH, PROBE_WIDTH), 1 / PROBE_WIDTH),
        bias=None,
        input_peaks=torch.ones(PROBE_WIDTH),
    )
    graph = Graph()
    graph.output(graph.linear(graph.input("ones"), mean))
    graph.save(path)


def load_checkpoint(kind: str, checkpoint: Checkpoint) -> Any:
    saved = _adapter_shapes(checkpoint.adapter) if checkpoint.adapter else {}
    # An adapter may bring its own classifier, with another number of labels than its base.
    labels = saved.get("classifier.out_proj.bias") or saved.get("classifier.bias")
    model, report = _LOADERS[kind].from_pretrained(
        checkpoint.base,
        dtype="float32",
        output_loading_info=True,
        **({"num_labels": labels[0], "ignore_mismatched_sizes": True} if labels else {}),
    )
    # transformers fills missing weights with random numbers. Only a scorer uses the pooler.
    unused = ("pooler.",) if kind == "encoder" else ()
    missing = sorted(key for key in report["missing_keys"] if key not in saved and not key.startswith(unused))
    if missing:
        raise ValueError(f"it has no weights for {missing[0]}")
    if checkpoint.adapter is None:
        return model
    from peft import PeftModel

    merged = PeftModel.from_pretrained(model, checkpoint.adapter)
    modules = dict(model.named_modules())
    if any(key.split(".lora_")[0] not in modules for key in saved if ".lora_" in key):
        raise ValueError(f"the adapter was not trained on a {type(model).__name__}")
    return merged.merge_and_unload()


def _adapter_shapes(adapter: Path) -> dict[str, list[int]]:
    with safe_open(adapter / "adapter_model.safetensors", "np") as weights:
        return {
            key.removeprefix("base_model.model."): weights.get_slice(key).get_shape()
            for key in weights.keys()  # noqa: SIM118 (not a dict)
        }
