"""Draw card.png: `.venv/bin/python docs/card.py`, with Chromium on the PATH.

The demo room goes through the bot and its models. The picture is the HTML that the bot would send on Matrix,
under the style sheet below.
"""

import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

from summbot.cli.demo import ROOM_FILE, Terminal, play
from summbot.cli.wiring import load_pipeline
from summbot.platforms.files.formats import read_chat
from summbot.platforms.matrix.platform import MatrixPlatform
from summbot.platforms.matrix.render import render

PICTURE = Path(__file__).with_suffix(".png")
FRAME = """<!doctype html><meta charset="utf-8"><style>
body { margin: 0; font: 14px/1.45 Inter, "Liberation Sans", sans-serif; color: #1f2328 }
main { width: 780px; padding: 16px 24px 6px; background: #fff; border: 1px solid #ccd; border-radius: 14px }
h4 { margin: 0 0 10px; font-size: 17px; font-weight: normal }
h4 + p { margin-inline: -10px; padding: 7px 10px; background: #ddebff; border-radius: 8px }
p { margin: 0 0 10px }
em { color: #656d76; font-style: normal }
a { color: #0969da; text-decoration: none }
</style><main>%s</main>"""
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]


def card_html() -> str:
    [export] = read_chat(ROOM_FILE)
    pipeline, notices = load_pipeline(answering=False)
    if notices:
        sys.exit("Some models are missing. Run summbot fetch.")
    Terminal.command = MatrixPlatform.command  # The card's last lines name it.
    page = asyncio.run(play(export, pipeline))
    return str(render(page, via=lambda _: ["example.org"])["formatted_body"])


def draw(html: str, browser: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        page, shot = Path(folder, "card.html"), Path(folder, "card.png")
        page.write_text(FRAME % html, encoding="utf-8")
        options = [
            "--headless",
            "--disable-gpu",
            "--window-size=1000,2000",
            "--force-device-scale-factor=2",
            "--default-background-color=00000000",
            f"--user-data-dir={folder}/profile",
            f"--screenshot={shot}",
            *["--no-sandbox"] * (os.geteuid() == 0),  # Chromium refuses root otherwise.
        ]
        subprocess.run([browser, *QUIET, *options, page.as_uri()], check=True, capture_output=True)
        with Image.open(shot) as image:
            image.crop(image.getbbox()).quantize().save(PICTURE, optimize=True)


if __name__ == "__main__":
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or sys.exit("Install Chromium.")
    draw(card_html(), chromium)
    print(f"Drew {PICTURE}.")
