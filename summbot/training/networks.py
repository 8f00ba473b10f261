"""The linker's and the selector's networks, and the encoder beneath them as training needs it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import AutoModel, AutoTokenizer

from summbot.digest.interfaces import Floats
from summbot.digest.tags import Tag
from summbot.digest.vectors import WIDTH
from summbot.models.convert.fetch import fetch
from summbot.models.encoder import TEXT_TOKENS
from summbot.models.runtime import batches_by_length
from summbot.training.loop import DEVICE, with_lora, without_dropout


class TunableEncoder(nn.Module):
    identity = "in training"

    def __init__(self, name: str, rank: int = 0) -> None:
        super().__init__()
        folder = fetch(name).base
        self.tokenizer = AutoTokenizer.from_pretrained(folder)
        self.model = AutoModel.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager")
        self.model.name_or_path = name
        if rank:
            self.model = with_lora(self.model, rank, scale=0.5)
        without_dropout(self.model)
        self.to(DEVICE).eval()

    def forward(self, texts: Sequence[str]) -> Tensor:
        tokens = self.tokenizer(list(texts), truncation=True, max_length=TEXT_TOKENS)["input_ids"]
        order, vectors = [], []
        for batch in batches_by_length(
            [len(each) for each in tokens], 30_000 if DEVICE.type == "cuda" else 800
        ):
            ids = nn.utils.rnn.pad_sequence([torch.tensor(tokens[at]) for at in batch], batch_first=True).to(
                DEVICE
            )
            real = ids != 0
            vectors.append((self.model(ids, real).last_hidden_state * real[..., None]).sum(1))
            order += batch
        return nn.functional.normalize(torch.cat(vectors)[torch.tensor(order).argsort()].float())

    def embed(self, texts: Sequence[str]) -> Floats:
        with torch.no_grad():
            return np.asarray(self(texts).cpu().numpy())


class Selector(nn.Module):
    """Several small GRUs whose scores are averaged: with this little data, one alone is erratic."""

    def __init__(self, features: int, members: int = 3, width: int = 64) -> None:
        super().__init__()
        self.drop = nn.Dropout(0.2)
        self.read = nn.ModuleList(nn.Linear(WIDTH + features, 2 * width) for _ in range(members))
        self.context = nn.ModuleList(
            nn.GRU(2 * width, width, batch_first=True, bidirectional=True) for _ in range(members)
        )
        self.score = nn.ModuleList(
            nn.Sequential(nn.Linear(4 * width, 2 * width), nn.GELU(), nn.Linear(2 * width, len(Tag)))
            for _ in range(members)
        )

    def members(self, rows: Tensor, role: Tensor, lengths: Tensor | None = None) -> Tensor:
        """[member, conversation, message, tag]"""
        scores = []
        for read, context, score in zip(self.read, self.context, self.score, strict=True):
            alone = nn.functional.gelu(read(torch.cat([rows, self.drop(10 * role)], -1))).float()
            if lengths is None:
                among = context(alone)[0]
            else:
                packed = nn.utils.rnn.pack_padded_sequence(
                    alone, lengths, batch_first=True, enforce_sorted=False
                )
                with torch.autocast(DEVICE.type, enabled=False):
                    among = nn.utils.rnn.pad_packed_sequence(context(packed)[0], batch_first=True)[0]
            scores.append(score(self.drop(torch.cat([alone, among], -1))).float())
        return torch.stack(scores)

    def forward(self, rows: Tensor, role: Tensor) -> Tensor:
        return self.members(rows[None], role[None]).mean(0)[0]


class Linker(nn.Module):
    """Scores each candidate, first alone and then beside the best of the others."""

    def __init__(self, features: int, room_features: int, width: int = 160) -> None:
        super().__init__()
        self.drop = nn.Dropout(0.2)
        self.earlier = nn.Linear(WIDTH, 32, bias=False)
        self.latest = nn.Linear(WIDTH, 32, bias=False)
        self.read = nn.Sequential(
            nn.Linear(features + room_features + 3 * 32, width), nn.GELU(), nn.Linear(width, width), nn.GELU()
        )
        self.rivals = nn.Linear(width, width)
        self.score = nn.Sequential(
            nn.GELU(), nn.Linear(width, width // 2), nn.GELU(), nn.Linear(width // 2, 1)
        )

    def forward(self, rows: Tensor, room: Tensor, meaning: Tensor, real: Tensor | None = None) -> Tensor:
        vectors = meaning * self.drop(4 + 0 * meaning[..., :1, :])  # One mask for all rows is quicker.
        earlier = self.earlier(vectors)
        latest = self.latest(vectors[..., -1:, :]).expand_as(earlier)
        rooms = room[..., None, :] + torch.zeros_like(rows[..., :1])
        alone = self.read(torch.cat([rows, rooms, earlier, latest, earlier * latest], -1))
        best = (alone if real is None else alone.masked_fill(~real[..., None], -1)).amax(-2, keepdim=True)
        scores: Tensor = self.score(alone + self.rivals(best))[..., 0].float()
        return scores


def export(network: nn.Module, example: Mapping[str, Floats], path: Path) -> None:
    """As ONNX, for any number of messages."""
    axes: dict[str, Any] = {name: {0: "messages"} for name, array in example.items() if array.ndim > 1}
    torch.onnx.export(
        network.cpu().eval(),
        tuple(torch.from_numpy(array) for array in example.values()),
        path,
        input_names=list(example),
        output_names=["scores"],
        dynamic_axes=axes | {"scores": {0: "messages"}},
        dynamo=False,
    )
