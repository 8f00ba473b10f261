"""Adapts a writer to unlabelled chat: it learns from its own best samples that the verifier accepts."""

from collections.abc import Callable, Sequence
from itertools import accumulate, islice
from pathlib import Path

import numpy as np

from summbot.chat import UserError
from summbot.digest.draft import shortened
from summbot.digest.interfaces import Encoder, PairScorer
from summbot.digest.transcript import Transcript
from summbot.digest.words import content, length
from summbot.models.checkpoints import fingerprint
from summbot.training.loop import console, resumably
from summbot.training.objectives import Objective
from summbot.training.rewards import Judges, Summary
from summbot.training.tasks import NONE_ACCEPTED, Task, accepted
from summbot.training.tune import Pair, Trainee

RATE = 3e-4
_SAMPLES = 6
# Beside a reward of weight 1, each in units of how much it varies among one prompt's samples.
_FLUENCY = 0.5
_LENGTH = -0.25
_GAP_SHARE = 0.3  # Of the messages, as in Pegasus.
_GAP_CHARACTERS = 400  # Of a conversation. Training's memory grows with the square of it.


def best_samples(
    tasks: Sequence[Task],
    trainee: Trainee,
    objective: Objective,
    encoder: Encoder,
    verifier: PairScorer,
    work: Path,
) -> list[Pair]:
    """Samples and scores are kept in `work`, where another objective finds them too."""
    judges, model = Judges(trainee, encoder, tasks), fingerprint(trainee.source)

    def prompt(task: Task) -> str:
        return task.job.prompt(Transcript(task.job.messages, trainee.knows))

    def sample(batch: Sequence[Task]) -> list[list[str]]:
        return accepted([task.job for task in batch], judges.sample(batch, _SAMPLES), trainee.knows, verifier)

    ordered = sorted(tasks, key=lambda task: (task.job.task, len(prompt(task))))  # For less padding.
    samples = resumably(
        "Sampling", sample, ordered, key=lambda task: (model, prompt(task)), size=16, folder=work
    )
    groups = [
        [Summary(task, text) for text in texts] for task, texts in zip(ordered, samples, strict=True) if texts
    ]
    if not groups:
        raise UserError(NONE_ACCEPTED)
    rivals = [group for group in groups if len(group) > 1]
    console.print(
        f"{len(groups)} of {len(tasks)} prompts have an accepted sample, and {len(rivals)} have several."
    )

    def standing(name: str, judge: Callable[[Sequence[Summary]], list[float]]) -> list[np.ndarray]:
        summaries = [summary for group in rivals for summary in group]
        scores = iter(
            resumably(
                f"Scoring {name}",
                judge,
                summaries,
                key=lambda each: (model, prompt(each.task), each.task.conversation, each.text),
                size=64,
                folder=work,
            )
        )
        return _standardised([list(islice(scores, len(group))) for group in rivals])

    lengths = _standardised([[length(each.text) for each in group] for group in rivals])
    terms = [(_LENGTH, lengths), (_FLUENCY, standing("fluency", judges.fluency))]
    if objective != Objective.FLUENCY:
        terms.append((1, standing(objective, getattr(judges, objective))))
    best = [
        group[np.argmax(sum(weight * term[at] for weight, term in terms))] for at, group in enumerate(rivals)
    ]
    best += [group[0] for group in groups if len(group) == 1]
    return [(prompt(summary.task), summary.text) for summary in best]


def _standardised(groups: Sequence[Sequence[float]]) -> list[np.ndarray]:
    centred = [np.array(group) - np.mean(group) for group in groups]
    spread = np.concatenate([[0], *centred]).std()
    return [group / (spread or 1) for group in centred]


def gap_sentences(tasks: Sequence[Task], trainee: Trainee) -> list[Pair]:
    """Each conversation without the messages that share most words with the rest, and those messages."""
    mask = next(
        each for each in ("<mask_1>", "<extra_id_0>", "<mask>") if each in trainee.tokenizer.get_vocab()
    )
    pairs = []
    for conversation in dict.fromkeys(task.conversation for task in tasks):
        lines = Transcript([shortened(message, 30) for message in conversation], trainee.knows).text.split(
            "\n"
        )
        lines = lines[: sum(end <= _GAP_CHARACTERS for end in accumulate(map(len, lines)))]
        if len(lines) > 1:
            ranked = sorted(range(len(lines)), key=lambda at: -_centrality(lines, at))
            gaps = sorted(ranked[: round(_GAP_SHARE * len(lines))])
            kept = [mask if at in gaps else line for at, line in enumerate(lines)]
            pairs.append((" ".join(kept), " ".join(lines[at] for at in gaps)))
    if not pairs:
        raise UserError(
            "Gap sentences need conversations of two or more messages. Choose another --objective."
        )
    return pairs


def _centrality(lines: Sequence[str], at: int) -> float:
    said = [content(line.partition(": ")[2]) for line in lines]
    rest = frozenset().union(*said[:at], *said[at + 1 :])
    return len(said[at] & rest) / (len(said[at]) + len(rest) or 1)


def adapt(
    tasks: Sequence[Task],
    out: Path,
    model_name: str,
    objective: Objective,
    *,
    encoder: Encoder,
    verifier: PairScorer,
    work: Path,
    steps: int | None = None,
) -> list[float]:
    """Leaves a LoRA adapter in `out`, and returns the losses."""
    trainee = Trainee(model_name)
    if objective == Objective.GAP_SENTENCES:
        pairs = gap_sentences(tasks, trainee)
    else:
        pairs = best_samples(tasks, trainee, objective, encoder, verifier, work)
    return trainee.learn(pairs, out, steps, RATE)
