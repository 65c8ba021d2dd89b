"""Loopback judges that read a prompt's blocks, and the labels and runs to try them on."""

import json
import re

from servers import model, prompt_text, reply, verdict

CHEAP, STRICT = "claude-haiku-4-5-20251001", "claude-opus-5"


def reading(decide):
    """For `model`. `decide` takes the blocks and the model's name, and may answer True or False."""

    def write(body):
        found = re.findall(r"<(\w+)-(\w+)>\n(.*?)\n</\1-\2>", prompt_text(body), re.S)
        answer = decide({name: text for name, _, text in found} | {"model": body["model"]})
        return verdict("pass" if answer else "fail") if isinstance(answer, bool) else answer

    return write


def judge_with(provider, decide):
    provider.answer = model(reading(decide))
    provider.requests.clear()


def passes_good(asked):
    return "good" in asked["answer"]


def choice(first_wins, confidence="high"):
    winner = "first" if first_wins else "second"
    return json.dumps({"reason": "better", "winner": winner, "confidence": confidence})


def example(number, output, human, **more):
    fields = {"id": f"l{number}", "input": f"question {number}", "criterion": "Is right."}
    return fields | {"output": output, "human": human} | more


def examples(*groups):
    """Each group is (how many, output, human)."""
    each = [(output, human) for count, output, human in groups for _ in range(count)]
    return [example(number, *fields) for number, fields in enumerate(each)]


def write_labels(project, labels):
    return project.write("evals/labels.jsonl", "".join(json.dumps(x) + "\n" for x in labels))


def run_answers(project, agent, answers, *options, rubric="Is right.", **fields):
    """Runs one case for each answer. Case `cN` asks "qN" and is answered with the Nth."""
    project.cases(
        *({"id": f"c{n}", "input": f"q{n}", "rubric": rubric} | fields for n in range(len(answers)))
    )
    agent.answer = lambda request: reply(answers[int(request.json["input"][1:])])
    return project.json("run", "--repeats", 1, *options)
