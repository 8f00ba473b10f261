import io
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import peft
import pytest
import sentencepiece
import torch
import transformers

from summbot.chat import UserError
from summbot.models.checkpoints import TUNED_MARKER
from summbot.models.gpu import TorchWriter
from summbot.models.search import Search, Settings
from summbot.models.seq2seq import Seq2Seq, load_seq2seq, seq2seq_folder

FLAN = "google/flan-t5-small"
# The model is sure of these answers. Rounding to int8 can tip a near tie, such as the one in UNSURE.
PROMPTS = [
    "translate English to German: The house is small.",
    "Context: Kim moved the meeting to Friday. Question: Who moved the meeting?",
    "Fix the grammar: the checkout test fails one run in five because the clock is not pinned.",
    "Is fire hot? Answer yes or no.",
]
UNSURE = "Answer the question. The meeting was moved to Friday at noon. When is the meeting?"
LESSONS = {
    "kim: is the release ready ben: not yet we ship thursday": "kim asked .<n>they ship thursday .",
    "lee: the test fails sam: i will fix it": "sam will fix the test .",
    "ana: lunch": "ana wants lunch .",
}
POSITIONS = 64
TINY = {
    "d_model": 64,
    "encoder_layers": 2,
    "decoder_layers": 2,
    "encoder_attention_heads": 4,
    "decoder_attention_heads": 4,
    "encoder_ffn_dim": 64,
    "decoder_ffn_dim": 64,
    "max_position_embeddings": POSITIONS,
    "dropout": 0.0,
    "pad_token_id": 0,
    "eos_token_id": 1,
    "forced_eos_token_id": 1,
}


def reference(model, tokenizer, prompts, beams, max_tokens=30):
    inputs = tokenizer(prompts, padding=True, return_tensors="pt")
    tokens = model.eval().generate(**inputs, max_new_tokens=max_tokens, num_beams=beams, min_length=0)
    return [text.strip() for text in tokenizer.batch_decode(tokens, skip_special_tokens=True)]


def best(model, prompts, beams, max_tokens=30):
    return [found[0][0] for found in model.generate(prompts, max_tokens=max_tokens, candidates=beams)]


def teach(model, tokenizer, lessons, *, steps, rate):
    inputs = tokenizer(list(lessons), text_target=list(lessons.values()), padding=True, return_tensors="pt")
    inputs["labels"][inputs["labels"] == tokenizer.pad_token_id] = -100
    optimizer = torch.optim.Adam([each for each in model.parameters() if each.requires_grad], rate)
    for _ in range(steps):
        optimizer.zero_grad()
        model(**inputs).loss.backward()
        optimizer.step()


@pytest.fixture(scope="module", autouse=True)
def one_torch_thread():
    """Tiny models train slower on several threads."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture(scope="module")
def flan():
    return load_seq2seq(FLAN)


@pytest.fixture(scope="module")
def original():
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(FLAN)
    return model, transformers.AutoTokenizer.from_pretrained(FLAN)


@pytest.fixture
def pegasus_tokenizer(tmp_path):
    """Read from a bare spiece.model, as the published checkpoints' is."""
    pieces = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([*LESSONS, *LESSONS.values()]),
        model_writer=pieces,
        vocab_size=60,
        hard_vocab_limit=False,
        user_defined_symbols=["<n>"],
        pad_id=0,
        eos_id=1,
        unk_id=2,
        bos_id=-1,
        minloglevel=2,
    )
    (tmp_path / "spiece.model").write_bytes(pieces.getvalue())
    (tmp_path / "tokenizer_config.json").write_text('{"tokenizer_class": "PegasusTokenizer"}')
    return transformers.AutoTokenizer.from_pretrained(tmp_path)


@pytest.mark.parametrize("beams", [1, 3])
def test_t5_writes_what_transformers_writes(flan, original, beams):
    assert best(flan, PROMPTS, beams) == reference(*original, PROMPTS, beams)


def test_each_prompt_may_have_its_own_limit(flan):
    limits = [2, 30, 5, 30]
    alone = [best(flan, [prompt], 3, limit)[0] for prompt, limit in zip(PROMPTS, limits, strict=True)]
    assert best(flan, PROMPTS, 3, limits) == alone != best(flan, PROMPTS, 3)


@pytest.mark.parametrize("penalty", [1.0, 0.8])
def test_given_the_same_scores_the_search_is_that_of_transformers(original, penalty):
    model, tokenizer = original
    inputs = tokenizer(UNSURE, return_tensors="pt")
    search = Search(inputs.input_ids[0].tolist(), Settings(start=0, end=1, length_penalty=penalty), 3, 20)
    while not search.done:
        for prefix in search.wanted(0):
            top = (
                model(**inputs, decoder_input_ids=torch.tensor([prefix])).logits[0, -1].log_softmax(0).topk(4)
            )
            search.scored[prefix] = list(zip(top.indices.tolist(), top.values.tolist(), strict=True))
        search.advance()
    expected = model.generate(
        **inputs, max_new_tokens=20, num_beams=3, num_return_sequences=3, length_penalty=penalty
    )
    decode = partial(tokenizer.batch_decode, skip_special_tokens=True)
    assert decode([list(tokens) for tokens, _ in search.results()]) == decode(expected)


def test_scores_are_mean_log_probabilities_best_first(flan, original):
    model, tokenizer = original
    [found] = flan.generate(PROMPTS[:1], max_tokens=30, candidates=3)
    assert len(found) == 3
    assert found == sorted(found, key=lambda candidate: -candidate[1])
    for text, score in found:
        loss = model(**tokenizer(PROMPTS[0], text_target=text, return_tensors="pt")).loss
        assert score == pytest.approx(-loss.item(), abs=0.06)


@pytest.mark.parametrize("beams", [1, 3])
def test_a_text_does_not_depend_on_its_batch_or_thread(flan, beams):
    with ThreadPoolExecutor(2) as pool:
        alone = list(pool.map(lambda prompt: best(flan, [prompt], beams)[0], PROMPTS))
    assert best(flan, PROMPTS * 12, beams) == alone * 12


def test_limits_and_odd_input(flan, original):
    assert best(flan, PROMPTS[2:3], 1, max_tokens=3) == reference(*original, PROMPTS[2:3], 1, max_tokens=3)
    assert flan.generate([], max_tokens=5) == []
    assert len(best(flan, ["", "\ud83d", "word " * 100_000], 1, max_tokens=3)) == 3


def test_t5_follows_instructions_and_knows_its_alphabet(flan):
    assert flan.follows_instructions
    assert [character for character in "aZ7 é>{<`\\~😀中\n²" if flan.knows(character)] == list("aZ7 é>")


@pytest.mark.parametrize("beams", [1, 3])
def test_the_gpu_writer_stands_in_on_torchs_cpu_device(flan, beams):
    writer = TorchWriter(seq2seq_folder(FLAN), FLAN, "cpu")
    options = {"max_tokens": [30, 2, 30, 30], "candidates": beams}
    written, expected = writer.generate(PROMPTS, **options), flan.generate(PROMPTS, **options)
    assert [len(found) for found in written] == [beams] * len(PROMPTS)
    assert [found[0] for found in written] == [
        (text, pytest.approx(score, abs=0.06)) for (text, score), *_ in expected
    ]
    assert writer.identity == flan.identity
    assert writer.generate([], max_tokens=5) == []


def test_cuda_without_a_gpu_names_the_remedy(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(UserError, match=r"finds no GPU.*set model\.device to cpu"):
        load_seq2seq(FLAN, device="cuda")


def test_an_adapter_changes_what_is_written(original, tmp_path, convert_here):
    torch.manual_seed(0)
    base = transformers.AutoModelForSeq2SeqLM.from_pretrained(FLAN)
    tuned = peft.get_peft_model(base, peft.LoraConfig(task_type="SEQ_2_SEQ_LM", target_modules=["v", "o"]))
    teach(tuned.eval(), original[1], {PROMPTS[3]: "Ask the blacksmith."}, steps=20, rate=5e-3)
    tuned.save_pretrained(tmp_path)
    assert best(Seq2Seq(convert_here(tmp_path, "seq2seq"), 1), PROMPTS[3:], 1) == ["Ask the blacksmith."]


def test_pegasus_in_its_published_form(pegasus_tokenizer, tmp_path, convert_here):
    torch.manual_seed(0)
    config = transformers.PegasusConfig(
        vocab_size=len(pegasus_tokenizer), scale_embedding=True, activation_function="relu", **TINY
    )
    model = transformers.PegasusForConditionalGeneration(config)
    teach(model, pegasus_tokenizer, LESSONS, steps=150, rate=3e-3)
    model.generation_config.update(min_length=32, num_beams=8, length_penalty=0.8, max_length=POSITIONS)
    model.generation_config.save_pretrained(tmp_path)
    config.save_pretrained(tmp_path)
    torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")

    folder = convert_here(tmp_path, "seq2seq")
    pegasus, through_torch = Seq2Seq(folder, 1), TorchWriter(folder, str(tmp_path), "cpu")
    assert not pegasus.follows_instructions
    for beams in (1, 3):
        assert reference(model, pegasus_tokenizer, list(LESSONS), beams, 40) == list(LESSONS.values())
        for writer in (pegasus, through_torch):
            assert best(writer, list(LESSONS), beams, 40) == [
                text.replace("<n>", " ") for text in LESSONS.values()
            ]
    assert len(best(pegasus, ["lunch " * 10 * POSITIONS], 1, max_tokens=10 * POSITIONS)) == 1
    assert pegasus.knows("k")
    assert not pegasus.knows("z")


def test_a_tuned_bart_folder(pegasus_tokenizer, tmp_path, convert_here):
    torch.manual_seed(0)
    config = transformers.BartConfig(vocab_size=len(pegasus_tokenizer), decoder_start_token_id=1, **TINY)
    model = transformers.BartForConditionalGeneration(config)
    model.final_logits_bias.normal_(std=2)
    lessons = dict(list(LESSONS.items())[1:])
    teach(model, pegasus_tokenizer, lessons, steps=100, rate=3e-3)
    model.save_pretrained(tmp_path)
    (tmp_path / TUNED_MARKER).write_text("{}")
    bart = Seq2Seq(convert_here(tmp_path, "seq2seq"), 1)
    assert bart.follows_instructions
    assert best(bart, list(lessons), 3) == list(lessons.values())
