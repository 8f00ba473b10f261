"""Keeps pasted credentials off cards."""

import re

HIDDEN = "[hidden]"
_NAME = (
    r"(?:pass(?:word|wd|phrase|code)|\bpass(?=\s*[:=])|\bpwd?|(?-i:\bPIN)"
    r"|secret|token|(?:api|access|private|secret)[ _-]?key)"
)
_SHAPES = re.compile(
    r"""
      -----BEGIN\ [A-Z\ ]*PRIVATE\ KEY.*?(?:-----END\ [A-Z\ ]*-----|\Z)
    | \b(?:xox[a-z]|xapp|glpat|sk|pypi)-[\w-]{10,}
    | \b(?:gh[pousr]|github_pat|[rs]k_(?:live|test)|whsec|syt|hf|npm)_\w{10,}
    | \b(?:AKIA|ASIA)[A-Z0-9]{16}\b | \bAIza[\w-]{30,}
    | (?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*
    | (?<=hooks\.slack\.com/)\S+ | (?<=/api/webhooks/)\S+
    | (?<=://)[^\s/:@]{0,100}:[^\s/]{1,200}(?=@)
    | (?<=[Bb]earer\ )[\w.~+/=-]{16,} | (?<=Basic\ )[A-Za-z0-9+/]{12,}={0,2}
    """,
    re.VERBOSE | re.DOTALL,
)
_ASSIGNED = re.compile(rf"{_NAME}[\"']?(?:\s*=\s*|:\s*(?=\S+\s*$)|:\s*(?=[\"'`]))[\"'`]?([^\s\"'`&]+)", re.I)
_NAMED = re.compile(
    rf"{_NAME}\b(?:(?:\s+[\w.-]+){{0,4}}?(?:\s+is(?:\s+now)?:?|\s+to|:))?\s+[\"'`]?(\S+)", re.I
)
_TOLD = re.compile(r"pass(?:word|phrase|code)\b(?:\s+[\w.-]+){0,4}?(?:\s+is(?:\s+now)?|:)\s+(\S+)\s*$", re.I)
_STATES = re.compile(
    r"\w+(?:ed|ing)|wrong|incorrect|correct|invalid|fine|ok|right|empty|blank|set|reset|weak", re.I
)
_RANDOM = re.compile(r"(?<![\w/.=+-])[A-Za-z0-9+/_-]{28,}={0,2}")


def hide_secrets(text: str) -> str:
    text = _SHAPES.sub(HIDDEN, text)
    text = _ASSIGNED.sub(lambda found: _hide_value(found, True), text)
    text = _NAMED.sub(lambda found: _hide_value(found, _is_unlike_a_word(found[1])), text)
    text = _TOLD.sub(lambda found: _hide_value(found, not _STATES.fullmatch(found[1].rstrip(".!?"))), text)
    return _RANDOM.sub(lambda found: HIDDEN if _is_random(found[0]) else found[0], text)


def _hide_value(found: re.Match[str], secret: bool) -> str:
    return found.string[found.start() : found.start(1)] + HIDDEN if secret else found[0]


def _is_unlike_a_word(value: str) -> bool:
    value = value.strip("\"'`.,;:!?()")
    if (
        value.startswith(("http", "@", "#", "/"))
        or len(value) < 4
        or re.fullmatch(r"[\d.:]+(?:[ap]m)?", value)
    ):
        return value.isdigit() and len(value) >= 4
    return bool(re.search(r"[\d!$%^&*#]|[a-z][A-Z].*[a-z][A-Z]|\w-\w+-\w", value))


def _is_random(value: str) -> bool:
    """Names, paths and hashes keep to one case for long stretches. Keys do not."""
    runs = re.findall(r"[a-z]+|[A-Z]+|\d+", value)
    return len(runs) > len(value) / 2.6 and all(re.search(kind, value) for kind in ("[a-z]", "[A-Z]", r"\d"))
