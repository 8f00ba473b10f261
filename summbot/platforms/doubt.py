"""How a check ends when it neither passes nor fails."""


class Doubt(Exception):
    """The bot will run, but something cannot be checked or deserves a look."""
