"""The graph of a student's decoder: one step for several beams, traced from the network itself."""

import json
import warnings
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer, decoders, models
from torch import Tensor

from summbot.models.student import DECODER, DESCRIPTION, Variant
from summbot.models.student.network import WIDTH, Decoder
from summbot.models.student.words import END, FORMS, MAX_PIECES, START
from summbot.models.student.writer import STATES


class _Step(torch.nn.Module):
    def __init__(self, decoder: Decoder) -> None:
        super().__init__()
        self.decoder = decoder

    def forward(self, choices: Any, *inputs: Tensor) -> tuple[Tensor, ...]:
        chances, _, *states = self.decoder(*inputs)
        best = chances.topk(choices)
        return best.values.clamp(min=1e-30).log(), best.indices, *states


def export_student(source: Path, folder: Path) -> dict[str, Any]:
    """Write the graph and return its manifest."""
    student = json.loads((source / DESCRIPTION).read_bytes())
    weights = load_file(source / DECODER)
    vocabulary, source_width = len(weights["embed.weight"]), weights["context.weight"].shape[1]
    decoder = Decoder(vocabulary, source_width, Variant(student["diversity"]))
    decoder.load_state_dict(weights)
    sources, words, beams = 2, 5, 3
    example = {
        "choices": torch.tensor(2),
        "states": torch.zeros(sources, words, source_width),
        "parts": torch.zeros(sources, words, dtype=torch.int64),
        "copies": torch.zeros(sources, words, FORMS, dtype=torch.int64),
        "previous": torch.zeros(sources, beams, dtype=torch.int64),
    }
    for name, size in zip(STATES, (2 * WIDTH, 2 * WIDTH, words), strict=True):
        example[name] = torch.zeros(sources, beams, size)
    with warnings.catch_warnings(
        action="ignore"
    ):  # Of the tracer's age. Its successor needs another library.
        torch.onnx.export(
            _Step(decoder).eval(),
            tuple(example.values()),
            folder / "decoder.onnx",
            input_names=list(example),
            dynamic_axes={
                name: list(range(min(tensor.ndim, 2 + (name == "coverage"))))
                for name, tensor in example.items()
            },
            dynamo=False,
        )
    # It could copy any character, but it has only read prompts in its teacher's alphabet.
    alphabet = Tokenizer(models.BPE({character: at for at, character in enumerate(student["alphabet"])}, []))
    alphabet.decoder = decoders.Fuse()
    alphabet.save(str(folder / "tokenizer.json"))
    return {
        "student": {"words": student["words"], "state_width": 2 * WIDTH},
        "follows_instructions": True,
        "positions": MAX_PIECES,
        "settings": {"start": START, "end": END},
    }
