import random

import torch
import transformers

from summbot.models.encoder import PAGE_TOKENS, Finder
from summbot.training.finder import Page, train_finder

TOKENIZER = "cross-encoder/nli-MiniLM2-L6-H768"


def pages(count, dice):
    """A line answers when it says "yes"."""
    for _ in range(count):
        said = dice.sample(["yes", "no", "maybe", "never", "later", "what"], 3)
        yield Page("well?", [f"Kim: {word}" for word in said], [word == "yes" for word in said])


def test_what_training_teaches_is_what_the_converted_model_finds(tmp_path, convert_here):
    torch.manual_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(TOKENIZER)
    tokenizer.save_pretrained(tmp_path / "base")
    sizes = {"hidden_size": 128, "num_attention_heads": 2, "intermediate_size": 32, "num_hidden_layers": 6}
    config = transformers.RobertaConfig(vocab_size=len(tokenizer), initializer_range=0.05, **sizes)
    transformers.RobertaForQuestionAnswering(config).save_pretrained(tmp_path / "base")
    train_finder(str(tmp_path / "base"), list(pages(1500, random.Random(0))), tmp_path / "finder", epochs=1)

    finder = Finder(convert_here(tmp_path / "finder", "finder"), 1, PAGE_TOKENS)
    unseen = list(pages(20, random.Random(1)))
    found = finder.find("well?", [page.lines for page in unseen])
    assert [(odds > 0).tolist() for odds in found] == [page.answering for page in unseen]
