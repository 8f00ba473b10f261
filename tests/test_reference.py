"""The manual names every command and option, and none that does not exist."""

import inspect
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import get_args

import pytest
from typer.main import get_command

import summbot
from summbot.bot import grammar, wording
from summbot.chat import Button
from summbot.cli.app import app

ROOT = Path(__file__).parent.parent
PAGES = {path.name: path.read_text() for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
NOW = datetime(2026, 3, 9, 9, tzinfo=UTC)
KEYWORDS = set(grammar._WORDS) - set(grammar.WEEKDAYS)


def first_cells(page, heading):
    tables = re.findall(rf"^\| {heading} .*\n.*\n((?:\|.*\n)+)", PAGES[page], flags=re.M)
    return [row.split(" | ")[0] for table in tables for row in table.splitlines()]


def leaves(command, path):
    children = getattr(command, "commands", {})
    for name, child in children.items():
        yield from leaves(child, f"{path} {name}")
    if not children:
        yield path, {option for each in command.params for option in each.opts if option.startswith("--")}


FORMS = [form for cell in first_cells("commands.md", "Form") for form in re.findall("`(.+?)`", cell)]
COMMANDS = dict(leaves(get_command(app), "summbot"))


@pytest.mark.parametrize("form", FORMS)
def test_each_documented_chat_command_is_understood(form):
    assert grammar.parse(form, NOW) != grammar.Order()


def test_every_chat_keyword_is_documented_and_in_the_help():
    assert KEYWORDS - set(" ".join(FORMS).split()) == set()
    helped = " ".join(map(" ".join, (wording._FORMS | wording._ENDPOINT_FORMS).items()))
    assert KEYWORDS - set(re.findall(r"\w+", helped)) == {
        "help",
        "normal",
        "today",
    }  # These go without saying.


def test_every_button_has_a_row():
    cells = " ".join(first_cells("commands.md", "Slack button,"))
    assert len(re.findall("[✅🔕👍👎➕]", cells)) == len(get_args(Button))


def test_the_table_of_terminal_commands_is_whole():
    cells = " ".join(first_cells("terminal.md", "Command"))
    assert set(re.findall(r"summbot(?: [a-z]+)+", cells)) == COMMANDS.keys()


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_is_on_a_page_about_its_command(command):
    pages = " ".join(page for page in PAGES.values() if command in page)
    assert COMMANDS[command] - set(re.findall(r"--[\w-]+", pages)) == set()


def test_the_table_of_summarize_has_its_options_and_no_other():
    cells = " ".join(first_cells("terminal.md", "Option"))
    assert set(re.findall(r"--[\w-]+", cells)) == COMMANDS["summbot summarize"]


@pytest.mark.parametrize("command", COMMANDS)
def test_no_example_uses_an_option_that_does_not_exist(command):
    examples = re.findall(rf"{command}\b[^`|&;#\n]*", "\n".join(PAGES.values()))
    assert set(re.findall(r"--[\w-]+", " ".join(examples))) - COMMANDS[command] <= {"--help"}


def test_the_python_entry_point_is_documented():
    section = PAGES["terminal.md"].partition("## From Python")[2].partition("\n## ")[0]
    for name in list(inspect.signature(summbot.summarize).parameters)[1:]:
        assert f"`{name}`" in section
        assert f"`{name}`" in summbot.summarize.__doc__
    for name in summbot.__all__:
        assert f"summbot.{name}" in section
