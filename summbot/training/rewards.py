"""Frozen judges of a summary, which see it as a compression of its conversation. Higher is better."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import torch

from summbot.digest.draft import shortened
from summbot.digest.interfaces import Encoder, Floats
from summbot.digest.transcript import Transcript
from summbot.digest.words import content
from summbot.models.convert.export import follows_instructions, load_checkpoint
from summbot.models.convert.fetch import Checkpoint
from summbot.models.runtime import batches_by_length
from summbot.training.loop import DEVICE, QUICK_BF16
from summbot.training.tasks import LONGEST, Task
from summbot.training.tune import Pair, Trainee

_MESSAGES = 4
_WORDS = 30  # Of each message.
_BATCH_CHARACTERS = 4000
_RIVALS = 7
_TEMPERATURE = 0.05
_RARE = 3  # A word that is in fewer conversations gives its own away.


@dataclass(frozen=True)
class Summary:
    task: Task
    text: str  # In the aliases of the task's prompt.


def _frozen(checkpoint: Checkpoint) -> Any:
    precision = torch.bfloat16 if QUICK_BF16 else torch.float32
    return load_checkpoint("seq2seq", checkpoint).to(DEVICE, precision).eval()


class Judges:
    """The model as it was, its base without the adapter, and a sentence encoder."""

    def __init__(self, trainee: Trainee, encoder: Encoder, tasks: Sequence[Task]) -> None:
        self._trainee, self._encoder, self._tasks = trainee, encoder, tasks

    @cached_property
    def _writer(self) -> Any:
        return _frozen(self._trainee.checkpoint)

    @cached_property
    def _base(self) -> Any:
        checkpoint = self._trainee.checkpoint
        return _frozen(replace(checkpoint, adapter=None)) if checkpoint.adapter else self._writer

    def sample(self, tasks: Sequence[Task], count: int) -> list[list[str]]:
        prompts = [self._prompt(task, Transcript(task.job.messages, self._trainee.knows)) for task in tasks]
        torch.manual_seed(0)
        texts = self._write(self._writer, prompts, do_sample=True, top_k=20, num_return_sequences=count)
        return [texts[start : start + count] for start in range(0, len(texts), count)]

    def fluency(self, summaries: Sequence[Summary]) -> list[float]:
        return self._likelihoods([("", each.text) for each in summaries])

    def reconstruction(self, summaries: Sequence[Summary]) -> list[float]:
        """How much the summary raises the likelihood of the conversation."""
        return self._gains(summaries, lambda lines: [("", " ".join(lines))])

    def partial(self, summaries: Sequence[Summary]) -> list[float]:
        """The same for each message, given the one before."""
        return self._gains(summaries, lambda lines: list(pairwise(["", *lines])))

    def cosummary(self, summaries: Sequence[Summary]) -> list[float]:
        """How alike the summary is to one of the text that is rebuilt from it."""
        asking = "Write a chat message about this: " * (self._base.config.model_type == "t5")
        rebuilt = self._write(self._base, [asking + each.text for each in summaries], no_repeat_ngram_size=3)
        prompts = []
        for summary, text in zip(summaries, rebuilt, strict=True):
            transcript = Transcript(summary.task.job.messages, self._trainee.knows)
            transcript.text = f"{transcript.speakers[0]}: {text}"
            prompts.append(self._prompt(summary.task, transcript))
        first = self._embed([each.text for each in summaries])
        second = self._embed(self._write(self._writer, prompts))
        return list((first * second).sum(1).tolist())

    def matching(self, summaries: Sequence[Summary]) -> list[float]:
        """The log of the chance that the summary picks its conversation from those most like it."""
        by_topic = {task.topic: vector for task, vector in reversed(self._conversations.items())}
        vectors = self._embed([self._masked(each.text) for each in summaries])
        rewards = []
        for summary, said in zip(summaries, vectors, strict=True):
            target = self._conversations[summary.task]
            others = np.array([vector for topic, vector in by_topic.items() if topic != summary.task.topic])
            rivals = others[np.argsort(-others @ target)[:_RIVALS]]
            scores = np.vstack([target, rivals]) @ said / _TEMPERATURE
            rewards.append(float(scores[0] - np.logaddexp.reduce(scores)))
        return rewards

    @cached_property
    def _conversations(self) -> dict[Task, Floats]:
        texts = [self._masked(" ".join(self._lines(task))) for task in self._tasks]
        return dict(zip(self._tasks, self._embed(texts), strict=True))

    @cached_property
    def _spread(self) -> Counter[str]:
        found = {(task.topic, word) for task in self._tasks for word in content(" ".join(self._lines(task)))}
        return Counter(word for _, word in found)

    def _masked(self, text: str) -> str:
        return re.sub(
            r"\w+",
            lambda word: "_" if any(self._spread[stem] < _RARE for stem in content(word[0])) else word[0],
            text,
        )

    def _embed(self, texts: Sequence[str]) -> Floats:
        vectors = self._encoder.embed(texts)
        return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))

    def _prompt(self, task: Task, transcript: Transcript) -> str:
        return task.job.prompt(
            transcript, instruct=follows_instructions(self._trainee.checkpoint, self._writer)
        )

    def _lines(self, task: Task) -> list[str]:
        """The opening as the prompt has it, so that both use the same aliases and placeholders."""
        later = [shortened(message, _WORDS) for message in task.conversation[1:_MESSAGES]]
        return Transcript([task.job.messages[0], *later], self._trainee.knows).text.split("\n")

    def _gains(self, summaries: Sequence[Summary], steps: Callable[[list[str]], list[Pair]]) -> list[float]:
        """The mean, over the contexts and targets that `steps` makes of a conversation's lines."""
        plain = [steps(self._lines(each.task)) for each in summaries]
        told = [
            [(f"{summary.text} {context}", target) for context, target in pairs]
            for summary, pairs in zip(summaries, plain, strict=True)
        ]
        pairs = list(dict.fromkeys(pair for each in (*plain, *told) for pair in each))
        likelihood = dict(zip(pairs, self._likelihoods(pairs), strict=True))
        return [
            float(np.mean([likelihood[new] - likelihood[old] for new, old in zip(*both, strict=True)]))
            for both in zip(told, plain, strict=True)
        ]

    @torch.inference_mode()
    def _likelihoods(self, pairs: Sequence[Pair]) -> list[float]:
        """The mean log-probability of each target's tokens."""
        found = {}
        for batch in batches_by_length([len(prompt + target) for prompt, target in pairs], _BATCH_CHARACTERS):
            prompts, targets = zip(*(pairs[at] for at in batch), strict=True)
            inputs = self._trainee.inputs(self._base, prompts, targets)
            logits, labels = self._base(**inputs, use_cache=False).logits, inputs["labels"]
            for at, row, wanted in zip(batch, logits, labels, strict=True):
                found[at] = -torch.nn.functional.cross_entropy(row.float(), wanted).item()
        return [found[at] for at in range(len(pairs))]

    @torch.inference_mode()
    def _write(self, model: Any, prompts: Sequence[str], **options: Any) -> list[str]:
        # A published Pegasus asks for eight beams and a least length.
        settings = {"num_beams": 1, "min_length": 0, "length_penalty": 1.0, "max_length": LONGEST}
        tokens = model.generate(**self._trainee.inputs(model, prompts), **settings, **options)
        texts = self._trainee.tokenizer.batch_decode(tokens, skip_special_tokens=True)
        return [" ".join(text.replace("<n>", " ").split()) for text in texts]
