import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from summbot.models.student import Variant
from summbot.models.student.network import WIDTH, Decoder, Diversity
from summbot.models.student.words import CONVERSATION, QUERY, join, query_and_conversation, split


def cosines(cell):
    """Between successive vectors, for contexts that are nearly the same."""
    torch.manual_seed(0)
    state, vectors = torch.zeros(5, 32), []
    for context in torch.randn(5, 16) + 0.3 * torch.randn(8, 5, 16):
        state = cell(context, state)
        vectors.append(state[:, 16:])
    return torch.cosine_similarity(torch.stack(vectors[1:]), torch.stack(vectors[:-1]), dim=-1).abs()


@pytest.mark.parametrize("variant", [Variant.D1, Variant.D2])
def test_successive_vectors_are_orthogonal(variant):
    assert cosines(Diversity(variant, 16)).max() < 1e-4
    assert cosines(Diversity(Variant.NONE, 16)).min() > 0.5


@pytest.mark.parametrize("variant", [Variant.SD1, Variant.SD2])
def test_the_gate_scales_the_removal(variant):
    torch.manual_seed(0)
    cell = Diversity(variant, 16)
    torch.nn.init.constant_(cell.gate.bias, 30)
    assert cosines(cell).max() < 1e-4
    torch.nn.init.constant_(cell.gate.bias, -30)
    assert cosines(cell).min() > 0.5


@pytest.mark.parametrize("variant", Variant)
def test_writing_step_by_step_gives_the_chances_that_training_sees(variant):
    torch.manual_seed(0)
    decoder = Decoder(10, 8, variant).eval()
    parts = torch.tensor([[QUERY, CONVERSATION, CONVERSATION, 0], [QUERY, QUERY, CONVERSATION, CONVERSATION]])
    source, text = (torch.randn(2, 4, 8), parts, torch.randint(3, 22, (2, 4, 3))), torch.randint(22, (2, 5))
    together, pointer, *_ = decoder(*source, text)
    assert together.sum(-1).allclose(torch.ones(1))
    assert not (pointer * (parts != CONVERSATION)[:, None]).any()
    states = [torch.zeros(2, 1, size) for size in (2 * WIDTH, 2 * WIDTH, 4)]
    for step in range(5):
        chances, _, *states = decoder(*source, text[:, step, None], *states)
        assert chances[:, 0].allclose(together[:, step], atol=1e-4)


@settings(derandomize=True)
@given(st.text("aB1s \n.,:()\"'@*-/$"))
def test_words_join_into_the_text_that_they_came_from(text):
    assert join(split(text)) == " ".join(text.split())


def test_a_prompt_is_parted_at_its_first_speaker():
    query, conversation = query_and_conversation("Answer: how much? Sam: $1,250.50 (see /etc/fstab) by 9:30")
    assert join(query) == "Answer: how much?"
    assert {"Sam", "$1,250.50", "/etc/fstab", "9:30"} < set(conversation)
