"""The commands and their options. Each imports its work when it is called, so that `--help` is quick."""

import io
import os
import shlex
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from summbot.cards import Audience, Length
from summbot.chat import UserError
from summbot.cli.logs import printable, start_logging
from summbot.cli.training import evaluate, train_app

app = typer.Typer(
    help="Private catch-up cards for Slack and Matrix, made on your own CPU.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # They would show local variables, which hold messages and tokens.
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

DEFAULT_CONFIG = Path("config.yaml")
ConfigFile = Annotated[
    Path | None,
    Option("--config", metavar="FILE", help="The settings. Default: ./config.yaml, if there is one."),
]


@app.command()
def demo() -> None:
    """Show the card for a bundled room.

    The room is played through the real bot, and Ana comes back to it.
    """
    from summbot.cli.demo import show_demo

    show_demo()


@app.command()
def summarize(
    path: Annotated[Path, Argument(metavar="PATH", help="A file or folder, or - for standard input.")],
    room: Annotated[str | None, Option(metavar="NAME", help="Only this room, by name or id.")] = None,
    user: Annotated[str | None, Option(metavar="NAME", help="Show what needs this person.")] = None,
    since: Annotated[
        str | None, Option(metavar="TIME", help="From this time: 2h, yesterday, 9:30, 2026-03-02.")
    ] = None,
    until: Annotated[str | None, Option(metavar="TIME", help="Up to, but not including, this time.")] = None,
    query: Annotated[str | None, Option(metavar="QUESTION", help="Answer this from the messages.")] = None,
    model: Annotated[
        str | None, Option(metavar="NAME", help="flan-t5 (the default), pegasus, a hub id or a folder.")
    ] = None,
    length: Annotated[Length, Option(case_sensitive=False, help="How much to tell.")] = "normal",
    audience: Annotated[
        Audience, Option(case_sensitive=False, help="Whom to word it for. Needs an endpoint.")
    ] = "standard",
    config: Annotated[
        Path | None, Option(metavar="FILE", help="Have this file's endpoint write. Not read by default.")
    ] = None,
    output: Annotated[
        Literal["text", "markdown", "json"], Option("--format", case_sensitive=False, help="How to print it.")
    ] = "text",
) -> None:
    """Make a card of an export or a log.

    Reads a Slack export (ZIP or folder), an Element export, JSON Lines, or a `name: text` or IRC log.
    """
    from summbot.cli.summarize import summarize_file

    summarize_file(
        path,
        room=room,
        user=user,
        since=since,
        until=until,
        query=query,
        model=model,
        output=output,
        length=length,
        audience=audience,
        config=config,
    )


@app.command()
def init(
    slack: Annotated[bool, Option("--slack", help="Set up Slack.")] = False,
    matrix: Annotated[bool, Option("--matrix", help="Set up Matrix.")] = False,
    homeserver: Annotated[str | None, Option(metavar="URL", help="The Matrix server.")] = None,
    user_id: Annotated[str | None, Option(metavar="ID", help="The bot's Matrix id.")] = None,
    timezone: Annotated[str | None, Option(metavar="ZONE", help="Such as Europe/Berlin.")] = None,
    data_dir: Annotated[Path | None, Option(metavar="DIR", help="Where the bot keeps its data.")] = None,
    config: Annotated[Path, Option(metavar="FILE", help="The file to write.")] = DEFAULT_CONFIG,
    force: Annotated[bool, Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Write a config, asking for what the flags leave out.

    A secret is asked for without echo, or taken from SUMMBOT_SLACK__APP_TOKEN, SUMMBOT_SLACK__BOT_TOKEN,
    SUMMBOT_MATRIX__PASSWORD or SUMMBOT_MATRIX__ACCESS_TOKEN.
    """
    from summbot.cli.init import write_config

    write_config(
        config,
        slack=slack,
        matrix=matrix,
        homeserver=homeserver,
        user_id=user_id,
        timezone=timezone,
        data_dir=data_dir,
        force=force,
    )
    option = "" if config == DEFAULT_CONFIG else f" --config {shlex.quote(str(config))}"
    print(f"Next: `summbot doctor{option}`, then `summbot run{option}`.")


@app.command()
def doctor(config: ConfigFile = None) -> None:
    """Check the config, disk, logins, keys, models and broker.

    Models that are missing are fetched. The bot may be running meanwhile.
    """
    from summbot.cli.doctor import examine

    raise typer.Exit(0 if examine(_or_default(config)) else 1)


@app.command()
def fetch(
    folder: Annotated[
        Path | None, Argument(metavar="[DIR]", help="A folder to copy elsewhere. Default: the model cache.")
    ] = None,
    model: Annotated[str | None, Option(metavar="NAME", help="Default: model.name in the config.")] = None,
    config: ConfigFile = None,
) -> None:
    """Download and convert the models ahead of time."""
    from summbot.cli.fetch import fetch_models

    fetch_models(folder, model, _or_default(config))


@app.command()
def run(config: ConfigFile = None) -> None:
    """Run the bot on Slack, Matrix or both."""
    from summbot.cli.stopping import exit_on_signals

    start_logging(timed=True)
    exit_on_signals()  # Before the slow imports.
    from summbot.cli.run import run_bot

    run_bot(_or_default(config))


@app.command()
def worker(config: ConfigFile = None) -> None:
    """Write summaries for a bot whose model.broker is set."""
    from summbot.cli.stopping import exit_on_signals

    start_logging(timed=True)
    exit_on_signals()  # Until Celery takes them over.
    from summbot.cli.worker import run_worker

    raise typer.Exit(run_worker(_or_default(config)))


@app.command("forget")
def forget_stored(
    user: Annotated[str | None, Option(metavar="ID", help="A Slack member id or a Matrix id.")] = None,
    room: Annotated[str | None, Option(metavar="NAME", help="A room's name or id.")] = None,
    config: ConfigFile = None,
) -> None:
    """Erase a person's or a room's stored messages.

    The bot may be running meanwhile.
    """
    if bool(user) == bool(room):
        raise UserError("Give either --user or --room.")
    from summbot.cli.forget import forget
    from summbot.cli.settings import load_settings

    erased = forget(load_settings(_or_default(config)).data_dir, user=user, room=room)
    print(f"Erased {erased:,} message{'s' * (erased != 1)}.")


@app.command()
def backup(
    file: Annotated[Path, Argument(metavar="FILE", help="The ZIP file to make.")], config: ConfigFile = None
) -> None:
    """Copy the history, the Matrix login and its keys to one file.

    The bot may be running meanwhile.
    """
    from summbot.cli.backup import back_up

    back_up(file, _or_default(config))


@app.command()
def restore(
    file: Annotated[Path, Argument(metavar="FILE", help="Made by summbot backup.")],
    replace: Annotated[bool, Option("--replace", help="Move aside the data that is there now.")] = False,
    config: ConfigFile = None,
) -> None:
    """Put a backup into data_dir.

    Stop the bot first.
    """
    from summbot.cli.backup import restore_from

    restore_from(file, _or_default(config), replace=replace)


app.add_typer(train_app, name="train")
app.command("eval")(evaluate)


def _or_default(config: Path | None) -> Path | None:
    return config or (DEFAULT_CONFIG if DEFAULT_CONFIG.is_file() else None)


def quieten_blas() -> None:
    """Call before numpy is imported. Our matrices are small, and its threads spin on the models' cores."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def main() -> None:
    quieten_blas()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # The terminal's encoding may lack a chat's characters.
    start_logging()
    try:
        app(prog_name="summbot")
    except UserError as error:
        print(f"summbot: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
