"""An OpenAI-compatible server on loopback that replies as it is told to."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def completion(content, finish_reason="stop"):
    choice = {"message": {"role": "assistant", "content": content}, "finish_reason": finish_reason}
    return json.dumps({"choices": [choice]}).encode()


def summary(*sentences, title=""):
    """Each sentence is its text, then the numbers that it cites."""
    listed = [{"text": text, "cites": cites} for text, *cites in sentences]
    return json.dumps({"title": title, "sentences": listed})


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(self)
        with suppress(ConnectionError):
            self.server.act(self)

    def reply(self, body=b"", status=200, headers=()):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | dict(headers)).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def hang(self):
        self.server.closing.wait()

    @property
    def chat(self):
        return json.loads(self.body["messages"][-1]["content"])

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests = []
        self.closing = threading.Event()
        self.writes()

    def writes(self, *sentences, title=""):
        self.act = lambda request: request.reply(completion(summary(*sentences, title=title)))


@contextmanager
def serving():
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=(0.005,)).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
