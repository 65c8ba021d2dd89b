"""Real HTTP servers on loopback, which stand in for an agent and for the model providers."""

import json
import threading
from collections.abc import Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

DROP = object()  # An answer that closes the connection.


class Request(NamedTuple):
    method: str
    path: str
    headers: Any
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Response(NamedTuple):
    """`body` is bytes, text, a JSON value, or an iterator of bytes to send as they come."""

    body: Any
    status: int = 200
    headers: dict = {}


class Server:
    """`answer` takes a Request and returns a Response, a JSON value or DROP."""

    def __init__(self, answer):
        self.answer = answer
        self.requests = []
        self._server = _Listener(("127.0.0.1", 0), _Handler)
        self._server.owner = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class _Listener(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        owner = self.server.owner
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        owner.requests.append(request := Request(self.command, self.path, self.headers, body))
        if (answer := owner.answer(request)) is DROP:
            self.close_connection = True
            return
        body, status, headers = answer if isinstance(answer, Response) else Response(answer)
        if not isinstance(body, bytes | Iterator):
            body = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        if isinstance(body, bytes):
            self.send_header("Content-Length", str(len(body)))
        else:
            self.send_header("Connection", "close")
        self.end_headers()
        for chunk in [body] if isinstance(body, bytes) else body:
            self.wfile.write(chunk)

    do_GET = do_POST  # noqa: N815

    def log_message(self, *_):
        pass


def in_turn(*answers):
    """Gives each answer once, and the last from then on."""
    waiting = list(answers)
    return lambda request: waiting.pop(0) if waiting[1:] else waiting[0]


def reply(output="ok", *tools, **extra):
    """What an HTTP agent answers."""
    calls = [{"name": tool} if isinstance(tool, str) else tool for tool in tools]
    return {"output": output, "tool_calls": calls, **extra}


def verdict(decision="pass", confidence="high", reason="as asked"):
    """What a judge writes."""
    return json.dumps({"reason": reason, "verdict": decision, "confidence": confidence})


def prompt_text(body):
    """All the text of a model request's last message."""
    content = body["messages"][-1]["content"]
    return content if isinstance(content, str) else "".join(block["text"] for block in content)


def completion(path, body, text, tokens_in=1200, tokens_out=120):
    """A model's answer in the shape of the API at `path`."""
    if "chat/completions" in path:
        message = {"role": "assistant", "content": text}
        return {
            "model": body["model"],
            "choices": [{"message": message, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": tokens_in, "completion_tokens": tokens_out},
        }
    return {
        "type": "message",
        "model": body["model"],
        "content": [{"type": "text", "text": text}],
        "stop_reason": "end_turn",
        "usage": {"input_tokens": tokens_in, "output_tokens": tokens_out},
    }


def model(write):
    """A provider. `write` takes the request's JSON and returns the model's text, or a Response."""

    def answer(request):
        text = write(body := request.json)
        return completion(request.path, body, text) if isinstance(text, str) else text

    return answer
