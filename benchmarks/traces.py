"""CPU time and peak memory of `import traces`, at two sizes. Usage: traces.py [SMALL LARGE]

Every question differs and holds an e-mail address, so that every trace becomes a redacted draft.
The yardstick is a process that only parses the same records with `json`.
"""

import json
import os
import random
import string
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from measure import TRIALBOOK, Measured, measure

PARSE = "import json, sys\nfor line in open(sys.argv[1]): json.loads(line)"


def exchanges(count: int) -> Iterator[tuple[int, str, str]]:
    chance = random.Random(1)
    words = ["".join(chance.choices(string.ascii_lowercase, k=6)) for _ in range(5000)]
    for number in range(count):
        question = f"{' '.join(chance.sample(words, 12))}? Write to buyer{number}@mail.test."
        yield number, question, f"Order {number} costs $24.90: {' '.join(chance.sample(words, 30))}"


def chat_log(number: int, question: str, answer: str) -> dict[str, Any]:
    function = {"name": "lookup_order", "arguments": json.dumps({"order": number})}
    messages = [
        {"role": "user", "content": question},
        {"role": "assistant", "content": None, "tool_calls": [{"id": "c", "function": function}]},
        {"role": "tool", "tool_call_id": "c", "content": '{"status": "shipped"}'},
        {"role": "assistant", "content": answer},
    ]
    return {"id": f"chat-{number}", "messages": messages}


def spans(number: int, question: str, answer: str) -> list[dict[str, Any]]:
    def said(role: str, text: str) -> str:
        return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])

    chat = {
        "operation.name": "chat",
        "request.model": "gpt-5",
        "usage.input_tokens": "900",
        "usage.output_tokens": "80",
        "input.messages": said("user", question),
        "output.messages": said("assistant", answer),
    }
    tool = {"operation.name": "execute_tool", "tool.name": "lookup_order"}
    return [
        {
            "traceId": f"{number * 0x9E3779B97F4A7C15:032x}",
            "spanId": f"{at + 1:016x}",
            "parentSpanId": f"{1:016x}" if at else "",
            "name": attributes["operation.name"],
            "startTimeUnixNano": str(1_780_000_000 * 10**9 + at),
            "endTimeUnixNano": str(1_780_000_009 * 10**9 - at),
            "attributes": [
                {"key": f"gen_ai.{key}", "value": {"stringValue": value}}
                for key, value in attributes.items()
            ],
        }
        for at, attributes in enumerate([{"operation.name": "invoke_agent"}, tool, chat])
    ]


def write(form: str, count: int, path: Path) -> None:
    opening, closing = '{"resourceSpans":[{"scopeSpans":[{"spans":[', "]}]}]}\n"
    with path.open("w") as file:
        file.write(opening if form == "OTLP, one document" else "")
        for exchange in exchanges(count):
            if form == "chat log":
                file.write(json.dumps(chat_log(*exchange)) + "\n")
            elif form == "OTLP, lines":
                file.write(opening + json.dumps(spans(*exchange))[1:-1] + closing)
            else:
                file.write("," * bool(exchange[0]) + json.dumps(spans(*exchange))[1:-1])
        file.write(closing if form == "OTLP, one document" else "")


def cpu_of(command: list[str], folder: str) -> tuple[float, Measured]:
    before = sum(os.times()[2:4])
    measured = measure(command, folder)
    return sum(os.times()[2:4]) - before, measured


def main(sizes: list[int]) -> None:
    print("| form | traces | file | CPU | against parsing | peak memory |")
    print("|---|---|---|---|---|---|")
    for form in ("chat log", "OTLP, lines", "OTLP, one document"):
        for count in sizes:
            with tempfile.TemporaryDirectory() as folder:
                write(form, count, path := Path(folder, "traces.json"))
                seconds, run = cpu_of([TRIALBOOK, "import", "traces", path.name, "--json"], folder)
                assert json.loads(run.printed)["drafts"] == count, run.printed
                ratio = seconds / cpu_of([sys.executable, "-c", PARSE, path.name], folder)[0]
                size = path.stat().st_size / 1e6
                print(
                    f"| {form} | {count:,} | {size:.0f} MB | {seconds:.1f} s | {ratio:.0f}x "
                    f"| {run.megabytes:.0f} MB |",
                    flush=True,
                )


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [10_000, 100_000])
