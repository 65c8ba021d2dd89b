"""An agent at AGENT_URL for the cases of `projects.numbered`, with a script for each case."""

import itertools
import json

from projects import numbered
from servers import reply

PASS, FAIL = reply("ok", "look"), reply("no")


class Shop:
    """Every case passes, until it is given other answers."""

    def __init__(self, project, server, cases):
        self.project, self.server, self._scripts = project, server, {}
        self.cases = numbered(cases)
        self.save()
        server.answer = lambda request: next(self._script(request.json["input"]))

    def save(self):
        self.project.cases(*self.cases)

    def answers(self, numbers, *answers):
        """These cases give the answers in turn, over and over. Returns the shop."""
        for number in [numbers] if isinstance(numbers, int) else numbers:
            self._scripts[f"q{number}"] = itertools.cycle(answers)
        return self

    def calls(self):
        """The calls since this was last asked."""
        made = len(self.server.requests)
        self.server.requests.clear()
        return made

    def record(self, *arguments):
        result = self.project.json("baseline", *arguments, code=0)
        self.calls()
        return result

    @property
    def file(self):
        return self.project.root / "evals" / "baseline.json"

    @property
    def baseline(self):
        return json.loads(self.file.read_text())

    def _script(self, asked):
        return self._scripts.get(asked) or iter([PASS])
