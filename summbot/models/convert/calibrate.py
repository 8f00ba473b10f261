"""Measure how large each linear layer's inputs get, so that int8 can make room for them."""

from typing import Any

import torch

_SAMPLES = (
    "hi",
    "ok thanks!",
    "Kim: are we still on for the release on Thursday at 9:30, or did that move?",
    "no, the migration failed twice last night. I'll rerun it and tell you by noon",
    "Summarize: Ben said that the invoice for March ($1,250) has not been paid yet.",
    "try sudo apt install libssl-dev, then check /var/log/syslog for error 502 :)",
    "We decided to keep the old design, because most customers found the new menu confusing. "
    "Ana will write to them, and Lee is going to book a room for the next review.",
    "¿Alguien sabe dónde está el informe? Danke, das sieht gut aus.",
)


def record_input_peaks(model: Any, tokenizer: Any) -> None:
    """Give each linear layer `input_peaks`: the largest magnitude seen in each input channel."""

    def record(linear: Any, inputs: tuple[torch.Tensor, ...]) -> None:
        peaks = inputs[0].abs().flatten(end_dim=-2).amax(dim=0)
        linear.input_peaks = torch.maximum(peaks, getattr(linear, "input_peaks", peaks))

    for module in model.modules():
        if isinstance(module, torch.nn.Linear):
            module.register_forward_pre_hook(record)
    with torch.no_grad():
        for sample in _SAMPLES:
            inputs = tokenizer(sample, truncation=True, max_length=48, return_tensors="pt")
            if model.config.is_encoder_decoder:
                inputs["labels"] = inputs["input_ids"]
            model(**inputs)
