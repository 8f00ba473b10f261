"""Figures on public test sets, for comparison with published work. Nothing is trained on them."""

import csv
import json
import re
from collections.abc import Sequence
from pathlib import Path
from statistics import mean

from rouge_score.rouge_scorer import RougeScorer
from sklearn.metrics import roc_auc_score

from summbot.chat import Message, Note, Person
from summbot.digest.excerpt import Excerpt
from summbot.digest.interfaces import NoMemo, PairScorer, Writer
from summbot.digest.pipeline import Pipeline
from summbot.digest.transcript import Transcript
from summbot.digest.verify import trust
from summbot.training.measures import Figures, percent


def retell(conversations: Sequence[Sequence[Message]], writer: Writer) -> list[str]:
    """The baseline: a whole conversation in, a summary out."""
    transcripts = [Transcript(messages, writer.knows) for messages in conversations]
    asking = "Summarize this conversation: " * writer.follows_instructions
    outputs = writer.generate([asking + each.text for each in transcripts], max_tokens=64, candidates=4)
    return [each.restore(best[0][0]) or best[0][0] for each, best in zip(transcripts, outputs, strict=True)]


def _messages(turns: Sequence[tuple[str, str]]) -> list[Message]:
    return [Message(str(at), "", Person(name, name), text.strip()) for at, (name, text) in enumerate(turns)]


def samsum(data: Path, pipeline: Pipeline, plain: Writer) -> dict[str, Figures]:
    rows = [json.loads(line) for line in (data / "samsum" / "test.jsonl").read_bytes().splitlines()]
    dialogues = [_messages(re.findall(r"^(.+?):(.*)", row["dialogue"], re.MULTILINE)) for row in rows]
    excerpts = [
        Excerpt(tuple(pipeline.reread([Note(message, "") for message in each]))) for each in dialogues
    ]
    told = [" ".join(line.spoken for line in topic.lines) for topic in pipeline.summarize(excerpts, NoMemo())]
    scorer = RougeScorer(["rouge1", "rouge2", "rougeL"], use_stemmer=True)

    def rouge(summaries: Sequence[str], among: Sequence[int]) -> Figures:
        scores = [scorer.score(rows[at]["summary"], summaries[at]) for at in among]
        means = {kind: percent(mean(score[kind].fmeasure for score in scores), 1) for kind in scores[0]}
        return {"dialogues": len(among), **means}

    return {
        "summbot": rouge(told, range(len(rows))),
        "summbot, where not taken for small talk": rouge(told, [at for at, text in enumerate(told) if text]),
        "plain model": rouge(retell(dialogues, plain), range(len(rows))),
    }


def faceval(data: Path, verifier: PairScorer) -> Figures:
    """A summary is as trusted as its weakest sentence, each held against the whole dialogue."""
    with (data / "faceval" / "FacEval_human_result.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    scores = [
        min(
            trust(
                [
                    (row["Dialogue"], sentence)
                    for sentence in re.split(r"(?<=[.!?]) +", row["Summary"].strip())
                ],
                verifier,
            )
        )
        for row in rows
    ]
    return {"AUC": round(roc_auc_score([row["w/ Error"] == "no" for row in rows], scores), 3)}


def qmsum(data: Path, pipeline: Pipeline) -> Figures:
    """Whether an answer cites a turn inside the span that people marked as relevant."""
    answered, inside = [], []
    for line in (data / "qmsum" / "product-val.jsonl").read_bytes().splitlines():
        meeting = json.loads(line)
        turns = [
            (turn["speaker"], re.sub(r"\{\w+\}", "", turn["content"]))
            for turn in meeting["meeting_transcripts"]
        ]
        notes = pipeline.link(_messages(turns), [])
        for query in meeting["specific_query_list"]:
            cited = [int(each.source.message) for each in pipeline.answer(query["query"], notes).lines]
            answered.append(bool(cited))
            inside.append(
                any(
                    int(start) <= at <= int(end) for at in cited for start, end in query["relevant_text_span"]
                )
            )
    return {
        "queries": len(answered),
        "answered": percent(sum(answered), len(answered)),
        "relevant turn cited": percent(sum(inside), len(inside)),
    }
