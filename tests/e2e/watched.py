"""The `summbot` command, with every log at DEBUG and unfiltered, and each address that it contacts noted.

While a file `throw` or `hang` lies in the working folder, the writer does that on prompts with its word.
"""

import logging
import sys
import threading
from pathlib import Path

from summbot.cli import app
from summbot.models.seq2seq import Seq2Seq

generate = Seq2Seq.generate


def note_address(event, arguments):
    if event in ("socket.connect", "socket.sendto"):
        print(f"Contacts {arguments[1][0]}:{arguments[1][1]}", flush=True)
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        print(f"Looks up {arguments[0]}", flush=True)


def unreliable(self, prompts, **options):
    def strikes(fault):
        return Path(fault).exists() and any(Path(fault).read_text() in prompt for prompt in prompts)

    if strikes("throw"):
        raise RuntimeError(prompts)
    if strikes("hang"):
        print("The writer hangs.", flush=True)
        threading.Event().wait()
    return generate(self, prompts, **options)


sys.addaudithook(note_address)
Seq2Seq.generate = unreliable
app.start_logging = lambda **_: logging.basicConfig(level=logging.DEBUG)
app.main()
