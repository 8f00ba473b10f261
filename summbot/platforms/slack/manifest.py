"""The Slack app that the bot needs."""

import json
from pathlib import Path
from urllib.parse import quote

import yaml

MANIFEST = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())
SCOPES = frozenset(MANIFEST["oauth_config"]["scopes"]["bot"])


def creation_link() -> str:
    """Opens Slack's "Create New App" with the manifest filled in."""
    manifest = quote(json.dumps(MANIFEST, separators=(",", ":")), safe="")
    return f"https://api.slack.com/apps?new_app=1&manifest_json={manifest}"
