"""The `train` and `eval` commands. Each imports its work when it is called."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from summbot.models.student import DEFAULT_VARIANT, Variant
from summbot.training.objectives import DEFAULT_OBJECTIVE, Objective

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


Out = Annotated[Path, Option(metavar="DIR", help="Where to leave the model, for --model DIR.")]
Model = Annotated[str, Option(metavar="NAME", help="flan-t5, pegasus, a hub id or a folder.")]
Steps = Annotated[int | None, Option(min=1, metavar="N", help="Default: a few passes over the data.")]
Chat = Annotated[
    Path, Argument(metavar="DATA", help="An export, a log, a folder of logs, or the bot's data_dir.")
]
Prompts = Annotated[int, Option(min=100, metavar="N", help="The most titles and sentences to ask for.")]
AllRooms = Annotated[
    bool, Option("--all-rooms", help="Also read private rooms, and files that do not say who may read them.")
]


@train_app.command()
def tune(
    data: Annotated[
        Path, Argument(metavar="DATA", help="Labelled conversations: a .jsonl file or a folder.")
    ],
    out: Out,
    model: Model = "flan-t5",
    steps: Steps = None,
) -> None:
    """Tune a seq2seq model to write titles, sentences and answers.

    After an interruption, the same command resumes.
    """
    from summbot.training.conversations import read_conversations

    conversations = read_conversations(data)  # Before torch loads, so that a bad file is reported at once.
    from summbot.training import tune

    tune.tune(conversations, out, model, steps)
    print(f"Done. Use it with --model {out}, or as model.name in the config.")


@train_app.command()
def adapt(
    data: Chat,
    out: Out,
    model: Model = "flan-t5",
    steps: Steps = None,
    objective: Annotated[
        Objective, Option(help="What to reward, or else gap-sentences.")
    ] = DEFAULT_OBJECTIVE,
    prompts: Prompts = 2000,
    all_rooms: AllRooms = False,
) -> None:
    """Adapt a tuned model to your own chat, with no labels.

    It ends by comparing before and after. After an interruption, the same command resumes.
    """
    from summbot.cli.unlabelled import self_training

    with self_training(data, out, model, prompts, all_rooms=all_rooms) as run:
        from summbot.training.adapt import adapt

        adapt(
            run.tasks,
            out,
            model,
            objective,
            encoder=run.encoder,
            verifier=run.verifier,
            work=run.work,
            steps=steps,
        )


@train_app.command()
def distill(
    data: Chat,
    out: Out,
    model: Model = "flan-t5",
    steps: Steps = None,
    diversity: Annotated[
        Variant, Option(help="The decoder's mechanism against repetition.")
    ] = DEFAULT_VARIANT,
    prompts: Prompts = 30_000,
    all_rooms: AllRooms = False,
) -> None:
    """Teach a small, fast student to write like a tuned model, with no labels.

    It ends by comparing the two. After an interruption, the same command resumes.
    """
    from summbot.cli.unlabelled import self_training

    with self_training(data, out, model, prompts, all_rooms=all_rooms) as run:
        from summbot.training.conversations import team_conversations
        from summbot.training.distill import distill, lessons
        from summbot.training.tasks import answer_jobs

        # Chat comes with no queries, so those are taken from the bundled rooms.
        jobs = [task.job for task in run.tasks] + answer_jobs(team_conversations("train"))[
            : len(run.tasks) // 4
        ]
        pairs = lessons(jobs, run.writer, run.verifier, run.work)
        distill(pairs, run.writer, out, steps=steps, diversity=diversity)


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
