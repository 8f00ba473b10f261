"""Block Kit's documented limits. A kind of block or a key that is not listed here is rejected."""

MAX_TOTAL_CHARS = 13_000  # Slack publishes no figure for `msg_blocks_too_long`.


class SlackError(Exception):
    def __init__(self, code, **details):
        super().__init__(code)
        self.reply = {"ok": False, "error": code, **details}


def check_blocks(blocks, limit=50):
    _require(isinstance(blocks, list) and 1 <= len(blocks) <= limit, "number of blocks")
    for block in blocks:
        _keys(block, {"type", "elements"}, {"block_id"})
        _require(len(block.get("block_id", "")) <= 255, "block_id")
        if block["type"] == "actions":
            _check_buttons(block["elements"])
        else:
            _require(block["type"] == "rich_text" and block["elements"], "block type")
            for section in block["elements"]:
                _check_section(section)
    if sum(len(run["text"] + run.get("url", "")) for run in runs_of(blocks)) > MAX_TOTAL_CHARS:
        raise SlackError("msg_blocks_too_long")


def runs_of(blocks):
    rich = [block for block in blocks if block["type"] == "rich_text"]
    return [run for block in rich for section in block["elements"] for run in section["elements"]]


def _check_section(section):
    _keys(section, {"type", "elements"})
    _require(section["type"] == "rich_text_section" and section["elements"], "section")
    for run in section["elements"]:
        _require(run.get("type") in ("text", "link"), "element type")
        _keys(run, {"type", "text", "url"} if run["type"] == "link" else {"type", "text"}, {"style"})
        _require(isinstance(run["text"], str) and run["text"], "empty text")
        _require(len(run.get("url", "")) <= 3000, "url")
        _keys(run.get("style", {}), set(), {"bold", "italic", "strike", "code"})


def _check_buttons(buttons):
    _require(1 <= len(buttons) <= 25, "number of buttons")
    for button in buttons:
        _keys(button, {"type", "text", "action_id"}, {"value", "style"})
        _require(button["type"] == "button" and button["text"]["type"] == "plain_text", "button")
        _require(1 <= len(button["text"]["text"]) <= 75, "label")
        _require(len(button["action_id"]) <= 255 and 1 <= len(button.get("value", "-")) <= 2000, "value")
    _require(len({button["action_id"] for button in buttons}) == len(buttons), "repeated action_id")


def _keys(node, required, optional=frozenset()):
    _require(isinstance(node, dict) and required <= node.keys() <= required | optional, "keys")


def _require(condition, what):
    if not condition:
        raise SlackError("invalid_blocks", errors=[what])
