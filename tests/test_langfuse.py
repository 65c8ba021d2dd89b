import json
from base64 import b64encode
from urllib.parse import parse_qsl, urlsplit

import pytest

from servers import DROP, Response
from trace_files import lines_of

TOPICS = ("refund", "invoice", "shipping", "password", "warranty")
SECRET = "sk-lf-dummy-secret"


def observations(number):
    """One trace a day, from August 1."""
    trace, at = f"t{number}", f"2026-08-{number + 1:02}T10:00:0"
    shared = {"traceId": trace, "userId": f"shopper_{number}", "tags": ["prod", TOPICS[number]]}
    asked = {"question": f"I am shopper_{number}: explain {TOPICS[number]}"}
    rows = [
        {"type": "AGENT", "input": json.dumps(asked), "output": "Like so."},
        {"type": "TOOL", "name": f"find_{TOPICS[number]}", "input": "{}", "output": "found"},
        {"type": "GENERATION", "providedModelName": "m", "usageDetails": {"input": 9, "output": 2}},
    ]
    return [
        shared
        | row
        | {"id": f"{trace}-{n}", "startTime": f"{at}{n}.000Z"}
        | {"parentObservationId": f"{trace}-0" if n else None}
        for n, row in enumerate(rows)
    ]


class Langfuse:
    """The public API of a server of version 4, of version 3, or of late 3 with an early v2."""

    def __init__(self):
        self.version, self.missing = 4, 501
        self.rows = [row for number in reversed(range(5)) for row in observations(number)]
        self.scores = [
            {"name": "helpful", "value": False, "subject": {"kind": "trace", "id": "t2"}}
        ]

    def __call__(self, request):
        if (
            request.headers["Authorization"]
            != f"Basic {b64encode(f'pk-lf-1:{SECRET}'.encode()).decode()}"
        ):
            return Response({"message": "Invalid credentials"}, 401)
        url = urlsplit(request.path)
        path, query = url.path.removeprefix("/api/public/"), dict(parse_qsl(url.query))
        if path == "v2/observations":
            return self.v2(query) if self.version > 3 else Response({}, self.missing)
        if path == "v3/scores" and self.version == 4:
            return {"data": self.scores, "meta": {}}
        if path.startswith("traces") and self.version == 3:
            return self.v1(path.removeprefix("traces").strip("/"), query)
        return Response("<html>not found</html>", 404)

    def within(self, since, until):
        assert until.endswith("Z")
        return [row for row in self.rows if since <= row["startTime"] < until]

    def v2(self, query):
        assert int(query["limit"]) <= 1000
        rows = self.within(query.get("fromStartTime", ""), query.get("toStartTime", "9Z"))
        rows = [row for row in rows if query.get("traceId") in (None, row["traceId"])]
        for rule in json.loads(query.get("filter", "[]")):
            assert (rule["column"], rule["operator"]) == ("tags", "any of")
            rows = [row for row in rows if set(row["tags"]) & set(rule["value"])]
        if self.version == 4:
            rows = [row | {"isRootObservation": not row["parentObservationId"]} for row in rows]
            rows = [r for r in rows if r["isRootObservation"] or "isRootObservation" not in query]
        if "io" not in query.get("fields", "").split(","):
            rows = [row | {"input": None, "output": None} for row in rows]
        # Every other page is empty, and still has a cursor.
        page, is_empty = divmod(step := int(query.get("cursor", 0)), 2)
        meta = {"cursor": str(step + 1)} if rows[2 * page + 2 :] else {}
        return {"data": [] if is_empty else rows[2 * page : 2 * page + 2], "meta": meta}

    def v1(self, trace, query):
        if trace:
            if not (rows := [row for row in self.rows if row["traceId"] == trace]):
                return Response({"message": "Trace not found"}, 404)
            scores = self.scores if trace == "t2" else []
            return {"id": trace, "input": None, "observations": rows, "scores": scores}
        assert int(query["limit"]) <= 100
        rows = self.within(query.get("fromTimestamp", ""), query["toTimestamp"])
        roots = [row for row in rows if not row["parentObservationId"]]
        ids = [{"id": row["traceId"]} for row in roots if query.get("tags", "prod") in row["tags"]]
        page = int(query.get("page", 1))
        # Pages that overlap, as when a trace arrives late.
        meta = {"page": page, "totalPages": (len(ids) + 1) // 2}
        return {"data": ids[max(0, 2 * page - 3) : 2 * page], "meta": meta}


@pytest.fixture
def server(serve, monkeypatch):
    server = serve(api := Langfuse())
    server.api = api
    monkeypatch.setenv("LANGFUSE_BASE_URL", server.url)
    monkeypatch.setenv("LANGFUSE_PUBLIC_KEY", "pk-lf-1")
    monkeypatch.setenv("LANGFUSE_SECRET_KEY", SECRET)
    return server


def traces_of(project, *options):
    project.cli("import", "langfuse", *options, code=0)
    return sorted(draft["metadata"]["trace"] for draft in lines_of(project))


@pytest.mark.parametrize(("version", "missing"), [(4, 0), (3.9, 0), (3, 501), (3, 404)])
def test_every_generation_of_the_api_gives_the_same_drafts(project, server, version, missing):
    server.api.version, server.api.missing = version, missing
    report = project.json("import", "langfuse", code=0)
    assert (report["traces"], report["input_tokens"], report["output_tokens"]) == (5, 45, 10)
    drafts = {draft["metadata"]["trace"]: draft for draft in lines_of(project)}
    assert sorted(drafts) == ["t0", "t1", "t2", "t3", "t4"]
    assert drafts["t1"]["input"] == "I am user-1: explain invoice"
    assert drafts["t1"]["must_call"] == ["find_invoice"]
    assert drafts["t1"]["metadata"]["link"] == f"{server.url}/trace/t1"
    assert drafts["t1"]["metadata"]["model"] == "m"
    if version == 3.9:
        assert "scores were not read" in report["notes"][0]
    else:
        assert next(iter(drafts)) == "t2"


@pytest.mark.parametrize("version", [4, 3])
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--since", "2026-08-02", "--until", "2026-08-04T02:00+02:00"], ["t1", "t2"]),
        (["--tag", "refund", "--tag", "warranty"], ["t0", "t4"]),
        (["--max-traces", 3], ["t2", "t3", "t4"]),
        (["--trace", "t3", "--trace", "gone"], ["t3"]),
    ],
)
def test_traces_are_chosen_by_time_tag_number_and_id(project, server, version, options, expected):
    server.api.version = version
    assert traces_of(project, *options) == expected


def test_a_rate_limit_is_waited_out(project, server):
    limited = Response({}, 429, {"Retry-After": "0"})
    server.answer = lambda request: (
        limited if len(server.requests) in (1, 2, 5) else server.api(request)
    )
    assert len(traces_of(project)) == 5


def test_a_repeated_cursor_ends_the_listing_and_is_reported(project, server):
    server.answer = lambda request: {"data": observations(0), "meta": {"cursor": "same"}}
    report = project.json("import", "langfuse", code=0)
    assert report["drafts"] == 1 and "repeated a page" in report["notes"][0]


def test_a_wrong_key_is_named_and_never_leads_to_the_older_api(project, server, monkeypatch):
    monkeypatch.setenv("LANGFUSE_SECRET_KEY", "sk-lf-wrong-secret")
    message = project.refusal("import", "langfuse")
    assert "401" in message and "LANGFUSE_SECRET_KEY" in message and "wrong-secret" not in message
    assert len(server.requests) == 1


def test_an_unreachable_server_and_missing_settings_are_named(project, server, monkeypatch):
    server.close()
    assert f"cannot connect to Langfuse at {server.url}" in project.refusal("import", "langfuse")
    assert "write an age" in project.refusal("import", "langfuse", "--since", "01/02/2026")
    monkeypatch.delenv("LANGFUSE_PUBLIC_KEY")
    assert "LANGFUSE_PUBLIC_KEY" in project.refusal("import", "langfuse")
    monkeypatch.delenv("LANGFUSE_BASE_URL")
    assert "LANGFUSE_BASE_URL" in project.refusal("import", "langfuse")


@pytest.mark.parametrize(
    ("answer", "code", "message"),
    [
        (DROP, 3, "connection to Langfuse broke"),
        (Response("oops", 500), 3, "HTTP 500"),
        (Response({}, 429, {"Retry-After": "0"}), 3, "rate limited"),
        (Response({}, 429, {"Retry-After": "3600"}), 3, "wait 3600 s"),
        (Response('{"data": [{"id"'), 2, "does not answer in JSON"),
        (Response({}, 302, {"Location": "/login"}), 2, "has moved"),
    ],
)
def test_a_failure_half_way_leaves_the_drafts_untouched(project, server, answer, code, message):
    assert traces_of(project, "--trace", "t0") == ["t0"]
    server.answer = lambda request: answer if "traceId=t2" in request.path else server.api(request)
    assert message in project.cli("import", "langfuse", code=code).stderr
    assert len(lines_of(project)) == 1
