from concurrent.futures import ThreadPoolExecutor

import numpy as np
import peft
import pytest
import torch
import transformers

from summbot.models import shipped
from summbot.models.encoder import PAIR_TOKENS, PairScorer, load_encoder, load_finder, load_pair_scorer

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
RANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
ENTAILMENT = "cross-encoder/nli-MiniLM2-L6-H768"
TEXTS = [
    "can someone look at the flaky checkout test? it fails one run in five",
    "lunch?",
    "",
    "The printer on the third floor is out of toner again, and nobody ordered more. " * 30,
    "Ünïcode 😀 中文 and `code`",
]
PAIRS = [
    ("we ship on Thursday", "The release is on Thursday."),
    ("we ship on Thursday", "Nothing will be shipped."),
    ("what is wrong with the printer?", TEXTS[3]),
    ("who owns billing?", TEXTS[0]),
]


@pytest.fixture(scope="module")
def encoder():
    return load_encoder(EMBEDDER)


def reference_logits(model, name):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    inputs = tokenizer(PAIRS, padding=True, truncation=True, max_length=256, return_tensors="pt")
    return model.eval()(**inputs).logits.detach().numpy()


def test_embeddings_match_transformers(encoder):
    tokenizer = transformers.AutoTokenizer.from_pretrained(EMBEDDER)
    inputs = tokenizer(TEXTS, padding=True, truncation=True, max_length=96, return_tensors="pt")
    states = transformers.AutoModel.from_pretrained(EMBEDDER)(**inputs).last_hidden_state
    real = inputs.attention_mask[..., None]
    expected = ((states * real).sum(1) / real.sum(1)).detach().numpy()
    vectors = encoder.embed(TEXTS)
    assert vectors.dtype == np.float32
    assert (np.linalg.norm(vectors - expected, axis=1) / np.linalg.norm(expected, axis=1)).max() < 0.15


def test_an_embedding_does_not_depend_on_its_batch_or_thread(encoder):
    with ThreadPoolExecutor(2) as pool:
        alone = np.concatenate(list(pool.map(lambda text: encoder.embed([text]), TEXTS)))
    np.testing.assert_allclose(encoder.embed(TEXTS), alone, atol=0.02)


def test_odd_input_is_embedded(encoder):
    assert encoder.embed([]).shape == (0, 384)
    assert np.isfinite(encoder.embed(["\ud83d", "\0", "x" * 5_000_000])).all()


@pytest.mark.parametrize("name", [RANKER, ENTAILMENT])
def test_pair_scores_match_transformers(name):
    expected = reference_logits(transformers.AutoModelForSequenceClassification.from_pretrained(name), name)
    scorer = load_pair_scorer(name)
    np.testing.assert_allclose(scorer.score(PAIRS), expected, atol=0.35)
    assert scorer.score([]).shape == (0, expected.shape[1])


def test_an_adapter_is_merged_with_its_own_classifier(tmp_path, convert_here):
    torch.manual_seed(0)
    base = transformers.AutoModelForSequenceClassification.from_pretrained(
        RANKER, num_labels=2, ignore_mismatched_sizes=True
    )
    torch.nn.init.normal_(base.classifier.weight, std=0.3)
    config = peft.LoraConfig(task_type="SEQ_CLS", target_modules=["value"], init_lora_weights=False)
    untuned = reference_logits(base, RANKER)
    tuned = peft.get_peft_model(base, config)
    tuned.save_pretrained(tmp_path)
    expected = reference_logits(tuned, RANKER)
    logits = PairScorer(convert_here(tmp_path, "scorer"), 1, PAIR_TOKENS).score(PAIRS)
    assert np.abs(logits - expected).max() < np.abs(untuned - expected).max() / 4


def test_a_model_without_a_classifier_is_not_given_a_random_one(convert_here):
    with pytest.raises(ValueError, match="no weights for classifier"):
        convert_here(EMBEDDER, "scorer")


def test_lines_past_the_end_of_a_page_never_answer():
    finder = load_finder(str(shipped.WEIGHTS / "finder"))
    lines = ["Kim: " + "字" * 500, "Ben: the backups run at 03:00"]
    cut, whole, odd = finder.find("when do the backups run?", [lines, lines[::-1], ["\ud83d", "</s>"]])
    assert cut[1] < -1000 < 0 < whole[0]
    assert np.isfinite(odd).all()
