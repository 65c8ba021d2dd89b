"""The web app on a real loopback port, and a project with a story for it to tell."""

import asyncio
import html
import http.client
import re
import threading
from contextlib import contextmanager
from typing import Any, NamedTuple
from urllib.parse import urlencode, urlsplit

from servers import model, prompt_text, reply, verdict
from trialbook.web.server import serving

SCRIPT = '</pre></title></script><script>window.ran = 1</script><img src=x onerror="window.ran=1">'
HOSTILE = f"{SCRIPT} {{{{ 7 * 7 }}}} \x1b[2J \u202e =cmd|' /C calc'!A0\n::error::x"
HOSTILE_AS_SHOWN = HOSTILE.replace("\x1b", "\\x1b").replace("\u202e", "\\u202e")


class Answer(NamedTuple):
    status: int
    headers: Any
    html: str

    @property
    def text(self):
        """What a reader sees of the content, on one line."""
        return text_of(self.html)

    @property
    def rows(self):
        """What heads each row of the page's tables."""
        return [text_of(cell) for cell in re.findall(r'<th scope="row".*?</th>', self.html, re.S)]


def text_of(markup):
    content = re.sub(r".*<main[^>]*>|</main>.*", "", markup, flags=re.S)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", content)).split())


class App:
    def __init__(self, url):
        self.url = url
        _, self.host, self.prefix, *_ = urlsplit(url)

    def ask(self, method, target, headers={}, body=None):  # noqa: B006
        connection = http.client.HTTPConnection(self.host)
        connection.request(method, target, body, headers)
        response = connection.getresponse()
        answer = Answer(response.status, response.headers, response.read().decode())
        connection.close()
        return answer

    def get(self, path="", /, status=200, **query):
        answer = self.ask("GET", f"{self.prefix}{path}?{urlencode(query)}")
        assert answer.status == status, answer.text
        return answer


@contextmanager
def running_app():
    loop = asyncio.new_event_loop()
    served = serving()
    url = loop.run_until_complete(served.__aenter__())
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        yield App(url)
    finally:
        asyncio.run_coroutine_threadsafe(served.__aexit__(None, None, None), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


class Shop:
    """An agent that refunds for as long as its watched prompt says so."""

    def __init__(self, project, agent, provider):
        self.project = project
        project.settings(
            '[agents.support]\nurl = "${AGENT_URL}"\nmodel = "model-1"\n'
            '[agents.support.watch]\nprompt = { files = ["prompt.md"] }\n'
        )
        project.cases(
            {"id": "refund", "tags": ["money"], "input": "Charged twice", "must_call": "refund"},
            {"id": "greets", "input": "Hello", "rubric": "The reply greets."},
            {"id": "polite", "input": "Grr", "rubric": "The reply is polite."},
            {"id": "chat", "turns": ["Where is it?", "Order 7"], "must_include": "ok"},
        )
        agent.answer = self._answer
        provider.answer = model(self._judge)

    def _answer(self, request):
        asked = request.json["input"]
        if asked != "Charged twice":
            return reply("Go away" if asked == "Grr" else "ok, hello", cost=0.01)
        if "Refund" not in (self.project.root / "prompt.md").read_text():
            return reply("So sorry, Zoë.", "lookup", cost=0.01)
        refund = {"name": "refund", "arguments": {"order": 41822}, "result": "sent $40"}
        return reply("Refunded.", "lookup", refund, cost=0.01)

    def _judge(self, body):
        rude = "Go away" in prompt_text(body)
        return verdict("fail", reason="it is curt") if rude else verdict(reason="it says hello")

    def run(self, prompt, message, *arguments):
        """Commits the prompt, and runs the suite."""
        self.project.write("prompt.md", f"Be kind.\n{prompt}\n")
        self.project.commit(message)
        return self.project.json("run", "--repeats", 5, *arguments)

    def good_then_bad(self):
        return self.run("Refund at once.", "Begin"), self.run("Apologise.", "Make it warmer")


def hostile_runs(project, agent, provider):
    """Two runs in which every text that comes from outside tries to be more than text."""
    case = {"id": SCRIPT, "tags": [SCRIPT], "input": HOSTILE, "rubric": HOSTILE}
    project.cases(case | {"expected": HOSTILE, "must_not_include": "broken"})
    provider.answer = model(lambda body: verdict(reason=HOSTILE))
    call = {"name": SCRIPT, "arguments": {SCRIPT: HOSTILE}, "result": HOSTILE}
    runs = []
    for ending in ("broken", "\ud83d"):
        answer = reply(HOSTILE + ending, call, model=SCRIPT + ending, sources=[HOSTILE], cost=0.01)
        agent.answer = lambda request, answer=answer: answer
        runs.append(project.json("run", "--repeats", 2)["run_id"])
    return runs
