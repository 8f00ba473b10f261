"""Runs the measurements, and prints each as a line of JSON."""

import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from summbot.chat import UserError
from summbot.cli.wiring import load_models
from summbot.digest.interfaces import Writer
from summbot.digest.pipeline import Pipeline
from summbot.models import shipped
from summbot.models.seq2seq import load_seq2seq
from summbot.platforms.slack.export import read_export
from summbot.training.conversations import as_written, by_room, corpus, team_conversations
from summbot.training.verdicts import judged_pairs

try:
    from summbot.training import chart, judging, measures, public, sheets
except ModuleNotFoundError as error:
    raise UserError(f'Measuring needs {error.name}. In the checkout, run: pip install ".[eval]"') from None


class _Evaluation:
    def __init__(self, data: Path, out: Path, split: str, model: str) -> None:
        self.data, self.out, self.split, self.model = data, out, split, model
        self.team = team_conversations(split)

    @cached_property
    def pipeline(self) -> Pipeline:
        models, failures = load_models(self.model)
        if failures:
            raise failures[0]
        return Pipeline(models)

    @cached_property
    def plain(self) -> Writer:
        return load_seq2seq(shipped.WRITER_BASE)

    def topics(self) -> object:
        rooms = [as_written(name, members) for name, members in by_room(self.team).items()]
        return {
            "IRC": measures.linking(self.pipeline, sheets.unseen_logs(self.data, self.split)),
            "team": measures.linking(self.pipeline, rooms),
        }

    def highlights(self) -> object:
        return measures.highlights(self.pipeline, self.team)

    def answers(self) -> object:
        return {
            "team": measures.answers(self.pipeline, self.team),
            "QMSum": public.qmsum(self.data, self.pipeline),
        }

    def verifier(self) -> object:
        models = self.pipeline.models
        assert models.writer and models.verifier
        pairs = list(judged_pairs(corpus(self.data), models.writer, "dev"))
        return {
            "dev": measures.verifying(models.verifier, pairs),
            "FacEval": public.faceval(self.data, models.verifier),
        }

    def samsum(self) -> object:
        return public.samsum(self.data, self.pipeline, self.plain)

    def sheets(self) -> object:
        if any(self.out.glob("marks-*.txt")):
            figures = judging.judged(self.out)
            chart.draw({system: kinds["all"] for system, kinds in figures.items()}, self.out / "chart.png")
            return figures
        cases = sheets.cases(self.data, read_export(self.data / "slack-export"), self.pipeline, self.split)
        judging.write_sheets(
            cases, sheets.systems([each for _, each in cases], self.pipeline, self.plain), self.out
        )
        return {"conversations": len(cases), "folder": str(self.out)}


def report(data: Path, out: Path, parts: Sequence[str], split: str, model: str) -> None:
    evaluation = _Evaluation(data, out, split, model)
    for part in parts:
        try:
            print(json.dumps({part: getattr(evaluation, part)()}), flush=True)
        except FileNotFoundError as error:
            raise UserError(
                f"{error.filename} is missing. docs/quality.md lists what DATA must hold."
            ) from None
