"""The student's decoder, as it is trained and then traced for ONNX Runtime.

Diversity is from Nema et al. (2017), and copying with coverage from See et al. (2017). No attention result is
fed back into the LSTM, so all the large products run over a whole text at once.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from summbot.models.student import Variant
from summbot.models.student.words import CONVERSATION, FORMS, QUERY, UNKNOWN

WIDTH = 256
_HIDDEN = -1e4


def _lstm(gates: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
    """The output gate and the new memory."""
    admit, keep, show, news = gates.float().chunk(4, -1)
    return show.sigmoid(), keep.sigmoid() * memory + admit.sigmoid() * news.tanh()


class Diversity(nn.Module):
    """Removes from a vector its component along the previous one.

    D1 does it to the context itself and D2 to an LSTM cell's memory. SD1 and SD2 learn how much to remove.
    """

    def __init__(self, variant: Variant, width: int = WIDTH) -> None:
        super().__init__()
        self.removes = variant != Variant.NONE
        self.cell = nn.Linear(2 * width, 4 * width) if variant in (Variant.D2, Variant.SD2) else None
        self.gate = nn.Linear(2 * width, width) if variant in (Variant.SD1, Variant.SD2) else None

    def forward(self, context: Tensor, state: Tensor) -> Tensor:
        """A state is the context to use, followed by the vector that the next is held against."""
        output, previous = state.chunk(2, -1)
        both = torch.cat([context, output], -1)
        show, vector = _lstm(self.cell(both), previous) if self.cell else (None, context.float())
        if self.removes:
            overlap = (vector * previous).sum(-1, True) / (previous.square().sum(-1, True) + 1e-8)
            vector = vector - (self.gate(both).sigmoid() if self.gate else 1) * overlap * previous
        return torch.cat([vector if show is None else show * vector.tanh(), vector], -1)


def _recur(
    step: Callable[[Tensor, Tensor], Tensor], inputs: Tensor, state: Tensor | None, width: int
) -> Tensor:
    """With no state, axis 1 is time and this gives the state after each step. With one, it is beams."""
    if state is not None:
        return step(inputs, state)
    states = [torch.zeros(len(inputs), width, device=inputs.device)]
    for each in inputs.unbind(1):
        states.append(step(each, states[-1]))
    return torch.stack(states[1:], 1)


class Decoder(nn.Module):
    def __init__(self, vocabulary: int, source_width: int, variant: Variant) -> None:
        super().__init__()
        self.drop = nn.Dropout(0.15)
        self.embed = nn.Embedding(vocabulary, WIDTH // 2)
        self.read = nn.Linear(WIDTH // 2 + source_width, 4 * WIDTH)
        self.recur = nn.Linear(WIDTH, 4 * WIDTH, bias=False)
        self.seek_query = nn.Linear(WIDTH, source_width)
        self.query = nn.Linear(source_width, WIDTH)
        # One more output weighs the word that follows the last one written, as copying runs on.
        self.seek_context = nn.Linear(2 * WIDTH, source_width + 1)
        self.context = nn.Linear(source_width, WIDTH)
        self.diversity = Diversity(variant)
        self.mix = nn.Sequential(nn.Linear(3 * WIDTH, WIDTH), nn.LayerNorm(WIDTH), nn.GELU())
        self.point = nn.Linear(2 * WIDTH, source_width + 1)
        self.coverage_weight = nn.Parameter(torch.tensor(-2.0))
        self.choose = nn.Sequential(nn.Linear(WIDTH + source_width, WIDTH), nn.LayerNorm(WIDTH), nn.GELU())
        self.switch = nn.Linear(WIDTH, 1 + FORMS)
        self.generate = nn.Linear(WIDTH, vocabulary)

    def forward(
        self,
        states: Tensor,
        parts: Tensor,
        copies: Tensor,
        previous: Tensor,
        own: Tensor | None = None,
        diverse: Tensor | None = None,
        coverage: Tensor | None = None,
    ) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
        """The chances of each next word, the pointer's attention, and the three new states.

        `states` are the encoder's, as [source, word, width]. `previous` is [source, time], or with the three
        states of the step before, [source, beam].
        """
        same = (copies[:, None] == previous[..., None, None]).sum(-1).clamp(max=1) * (parts == CONVERSATION)[
            :, None
        ]
        same = same.float()
        follows = nn.functional.pad(same, (1, 0))[..., :-1]

        def scores(seek: Tensor, part: int) -> Tensor:
            width = self.context.in_features
            match: Tensor = (seek[..., :width] @ states.transpose(1, 2)).float() * width**-0.5 * 4
            if part == CONVERSATION:
                match = match + (1 + seek[..., width:]) * follows
            return match + _HIDDEN * ((parts != part).float() + (parts == 0).float())[:, None]

        def advance(gates: Tensor, state: Tensor) -> Tensor:
            output, memory = state.chunk(2, -1)
            show, memory = _lstm(gates + self.recur(output), memory)
            return torch.cat([show * memory.tanh(), memory], -1)

        def cover(score: Tensor, covered: Tensor) -> Tensor:
            return covered + (score + self.coverage_weight * covered).softmax(-1)

        # A copied word has no embedding, so it is known by the encoder's states where it stands.
        known = self.embed(torch.where(previous < self.embed.num_embeddings, previous, UNKNOWN))
        copied = same / same.sum(-1, True).clamp(min=1) @ states
        own = _recur(advance, self.read(self.drop(torch.cat([known, copied], -1))), own, 2 * WIDTH)
        output = own[..., :WIDTH]
        query = self.query(scores(self.seek_query(output), QUERY).softmax(-1) @ states)
        attention = scores(self.seek_context(torch.cat([output, query], -1)), CONVERSATION).softmax(-1)
        diverse = _recur(self.diversity, self.context(attention @ states), diverse, 2 * WIDTH)
        mixed = self.mix(self.drop(torch.cat([output, query, diverse[..., :WIDTH]], -1)))
        aim = scores(self.point(torch.cat([output, mixed], -1)), CONVERSATION)
        covered = _recur(cover, aim, coverage, parts.shape[1])
        before = nn.functional.pad(covered, (0, 0, 1, 0))[:, :-1] if coverage is None else coverage
        pointer = (aim + self.coverage_weight * before).softmax(-1)
        chosen = self.drop(self.choose(torch.cat([mixed, pointer @ states], -1)))
        switch = self.switch(chosen).float().softmax(-1)
        generated = switch[..., :1] * self.generate(chosen).float().softmax(-1)
        by_form = (pointer[..., None] * switch[..., None, 1:]).flatten(2)
        chances = torch.cat([generated, torch.zeros_like(by_form)], -1)
        chances = chances.scatter_add(2, copies.flatten(1)[:, None].expand_as(by_form), by_form)
        return chances, pointer, own, diverse, covered
