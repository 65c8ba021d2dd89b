"""Both providers' batch APIs, as their SDKs and documents describe them."""

import json
import random
import re
from email import message_from_bytes
from urllib.parse import parse_qs, urlsplit

from servers import Response, completion, verdict

EXPIRED, OVERLOADED, INVALID, MISSING, NO_CREDIT = (object() for _ in range(5))

_ANTHROPIC_ERRORS = {
    OVERLOADED: "overloaded_error",
    INVALID: "invalid_request_error",
    NO_CREDIT: "billing_error",
}
_OPENAI_ERRORS = {
    OVERLOADED: (500, "server_error"),
    INVALID: (400, "invalid_value"),
    NO_CREDIT: (429, "insufficient_quota"),
}


class Batch:
    def __init__(self, id, requests, metadata=None):
        self.id = id
        self.requests = requests
        self.metadata = metadata
        self.status = None
        self.lines = []


class BatchProvider:
    """A Server's `answer`. `write` takes a request's JSON and returns a text or a fate above.

    A batch ends when it is first asked after, unless `held`. `on_created` may return another
    answer to a submission that has been accepted.
    """

    def __init__(self, write=lambda body: verdict(), tokens=lambda body: (1200, 120)):
        self.write = write
        self.tokens = tokens
        self.held = False
        self.on_created = lambda batch: None
        self.batches = []
        self.direct = []
        self.files = {}

    @property
    def batched(self):
        return [body for batch in self.batches for body in batch.requests.values()]

    def add(self, requests, metadata=None):
        self.batches.append(Batch(f"batch_{len(self.batches)}", requests, metadata))
        return self.batches[-1]

    def __call__(self, request):
        url = urlsplit(request.path)
        api = _Anthropic if url.path.startswith("/v1/messages") else _OpenAI
        if url.path.endswith(("/messages", "/completions")):
            self.direct.append(body := request.json)
            return self._fate(api, body)
        if url.path == "/v1/files":
            return self._upload(request)
        if url.path.endswith("/batches") and request.method == "GET":
            return self._page(api, parse_qs(url.query))
        if url.path.endswith("/batches"):
            batch = self.add(*api.submitted(request.json, self.files))
            return self.on_created(batch) or api.describe(batch)
        named = re.search(r"batch_\d+", url.path)[0]
        if not (batch := next((each for each in self.batches if each.id == named), None)):
            return Response({"error": {"type": "not_found_error", "message": "no batch"}}, 404)
        if url.path.endswith(("/results", "/content")):
            lines = api.download(batch, url.path)
            text = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines)
            return Response(text, headers={"Content-Type": "application/binary"})
        if not (self.held or batch.status):
            fates = {name: self._fate(api, body) for name, body in batch.requests.items()}
            batch.lines = [api.line(*each) for each in fates.items() if each[1] is not MISSING]
            random.Random(0).shuffle(batch.lines)
            batch.status = "expired" if EXPIRED in fates.values() else "completed"
        return api.describe(batch)

    def _fate(self, api, body):
        text = self.write(body)
        return (
            completion(api.chat, body, text, *self.tokens(body)) if isinstance(text, str) else text
        )

    def _upload(self, request):
        head = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode()
        parts = {
            part.get_param("name", header="Content-Disposition"): part.get_payload(decode=True)
            for part in message_from_bytes(head + request.body).get_payload()
        }
        assert parts["purpose"] == b"batch"
        self.files[name := f"file-{len(self.files)}"] = parts["file"]
        return {"id": name, "object": "file"}

    def _page(self, api, query):
        """Two to a page, so that a search has to turn pages."""
        ids = [batch.id for batch in reversed(self.batches)]
        after = query.get("after_id") or query.get("after")
        start = ids.index(after[0]) + 1 if after else 0
        page = self.batches[::-1][start : start + 2]
        return {
            "data": [api.describe(batch) for batch in page],
            "has_more": start + 2 < len(ids),
            "last_id": page[-1].id if page else None,
        }


def _by_id(items, field):
    requests = {item["custom_id"]: item[field] for item in items}
    assert len(requests) == len(items)
    assert all(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name) for name in requests)
    return requests


class _Anthropic:
    chat = "/v1/messages"

    @staticmethod
    def submitted(body, files):
        return (_by_id(body["requests"], "params"),)

    @staticmethod
    def describe(batch):
        counts = dict.fromkeys(["processing", "succeeded", "errored", "canceled", "expired"], 0)
        counts["succeeded" if batch.status else "processing"] = len(batch.requests)
        return {
            "id": batch.id,
            "processing_status": "ended" if batch.status else "in_progress",
            "request_counts": counts,
            "results_url": batch.status and f"/v1/messages/batches/{batch.id}/results",
        }

    @staticmethod
    def line(name, fate):
        if isinstance(fate, dict):
            result = {"type": "succeeded", "message": fate}
        elif fate is EXPIRED:
            result = {"type": "expired"}
        else:
            error = {"type": _ANTHROPIC_ERRORS[fate], "message": "it went wrong"}
            result = {"type": "errored", "error": {"type": "error", "error": error}}
        return {"custom_id": name, "result": result}

    @staticmethod
    def download(batch, path):
        if batch.status == "cancelled":
            return [{"custom_id": name, "result": {"type": "canceled"}} for name in batch.requests]
        return batch.lines


class _OpenAI:
    chat = "/v1/chat/completions"

    @staticmethod
    def submitted(body, files):
        lines = [json.loads(line) for line in files[body["input_file_id"]].splitlines()]
        assert body["completion_window"] == "24h"
        assert {(line["method"], line["url"]) for line in lines} == {("POST", body["endpoint"])}
        assert len({line["body"]["model"] for line in lines}) == 1
        return _by_id(lines, "body"), body.get("metadata")

    @classmethod
    def describe(cls, batch):
        files = {
            f"{kind}_file_id": f"{kind}-{batch.id}" if cls.download(batch, kind) else None
            for kind in ("output", "error")
        }
        limit = {"code": "token_limit_exceeded", "message": "Enqueued token limit reached"}
        return {
            "id": batch.id,
            "status": batch.status or "in_progress",
            "metadata": batch.metadata,
            "errors": {"data": [limit]} if batch.status == "failed" else None,
            **files,
        }

    @staticmethod
    def line(name, fate):
        response = error = None
        if isinstance(fate, dict):
            response = {"status_code": 200, "body": fate}
        elif fate is EXPIRED:
            error = {"code": "batch_expired", "message": "not run in time"}
        else:
            status, code = _OPENAI_ERRORS[fate]
            body = {"error": {"code": code, "message": "it went wrong"}}
            response = {"status_code": status, "body": body}
        return {"custom_id": name, "response": response, "error": error}

    @staticmethod
    def download(batch, path):
        def succeeded(line):
            return bool(line["response"]) and line["response"]["status_code"] == 200

        return [line for line in batch.lines if succeeded(line) == ("output" in path)]
