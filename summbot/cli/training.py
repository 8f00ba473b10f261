"""The `train` and `eval` commands. Each imports its work when it is called."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

train_app = Typer(help="Train a model of your own.", no_args_is_help=True, rich_markup_mode=None)


class Part(StrEnum):
    TOPICS = "topics"
    HIGHLIGHTS = "highlights"
    ANSWERS = "answers"
    VERIFIER = "verifier"
    SAMSUM = "samsum"
    SHEETS = "sheets"


class Split(StrEnum):
    TEST = "test"
    DEV = "dev"


@train_app.command()
def tune(
    data: Annotated[
        Path, Argument(metavar="DATA", help="Labelled conversations: a .jsonl file or a folder.")
    ],
    out: Annotated[Path, Option(metavar="DIR", help="Where to leave the model, for --model DIR.")],
    model: Annotated[str, Option(metavar="NAME", help="flan-t5, pegasus, a hub id or a folder.")] = "flan-t5",
    steps: Annotated[
        int | None, Option(min=1, metavar="N", help="Default: two passes over the data.")
    ] = None,
) -> None:
    """Tune a seq2seq model to write titles, sentences and answers.

    After an interruption, the same command resumes.
    """
    from summbot.training.conversations import read_conversations

    conversations = read_conversations(data)  # Before torch loads, so that a bad file is reported at once.
    from summbot.training import tune

    tune.tune(conversations, out, model, steps)
    print(f"Done. Use it with --model {out}, or as model.name in the config.")


def evaluate(
    data: Annotated[Path, Argument(metavar="DATA", help="A folder of the public data sets.")],
    out: Annotated[Path, Option(metavar="DIR", help="For the judging sheets, marks and chart.")] = Path(
        "judging"
    ),
    only: Annotated[list[Part] | None, Option(help="Measure only this. May be repeated.")] = None,
    split: Annotated[Split, Option(help="Tune on dev, report on test.")] = Split.TEST,
    model: Annotated[str, Option(metavar="NAME", help="The summary model to measure.")] = "flan-t5",
) -> None:
    """Measure quality, and write blind judging sheets.

    Once DIR holds a judge's marks, this reports them in place of writing new sheets.
    """
    from summbot.cli.evaluation import report

    report(data, out, [part.value for part in only or Part], split.value, model)
