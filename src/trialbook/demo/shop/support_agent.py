"""A small support agent, served over HTTP. Usage: support_agent.py PORT

Keyword rules stand where a model would, so that it needs no key. Like a model, it does what its
prompt says: it finds the line about the customer's problem and calls the tools named there.
"""

import json
import re
import sys
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]

PROMPT = Path(__file__).parent / "prompts" / "support.md"
PROBLEMS = {
    "Double charge": r"twice|double|two charges|duplicate",
    "Policy question": r"policy|warranty|return|do you|how long|gift card|price match",
    "Cancellation": r"cancel|changed my mind",
    "Parcel status": r"where|track|arrive|parcel",
}
ORDERS = {
    str(41820 + n): {"total": f"${19 + 7 * n}.90", "shipped": n % 2 == 0, "charges": 1 + (n < 6)}
    for n in range(12)
}
ARTICLES = {
    "returns": ("return", "You can return anything within 30 days."),
    "warranty": ("warranty", "Everything has a warranty of two years."),
    "shipping": ("ship|deliver", "We ship worldwide, in 3 to 5 working days."),
    "gift-cards": ("gift", "Gift cards never expire."),
    "price-match": ("price", "We match any lower price for 14 days."),
}


def lookup_order(order_id: str) -> Json:
    if order_id not in ORDERS:
        return {"stop": f"I could not find order {order_id}. Could you check the number?"}
    return ORDERS[order_id]


def create_refund(order_id: str) -> Json:
    if ORDERS[order_id]["charges"] == 1:
        return {"say": f"Order {order_id} was charged only once."}
    return {"say": f"I have refunded {ORDERS[order_id]['total']} for order {order_id}."}


def track_parcel(order_id: str) -> Json:
    place = "is on its way" if ORDERS[order_id]["shipped"] else "is still being packed"
    return {"say": f"Order {order_id} {place}."}


def cancel_order(order_id: str) -> Json:
    return {"say": f"Order {order_id} is cancelled."}


def search_help(query: str) -> Json:
    for name, (words, text) in ARTICLES.items():
        if re.search(words, query, re.IGNORECASE):
            return {"say": text, "source": f"help/{name}"}
    return {"say": "Our help pages do not cover that."}


def hand_over(query: str) -> Json:
    return {"say": "I have passed this to a colleague, who will write to you today.", "note": query}


ORDER_TOOLS = [lookup_order, create_refund, track_parcel, cancel_order]
TOOLS: dict[str, Callable[..., Json]] = {
    **{tool.__name__: tool for tool in ORDER_TOOLS},
    "search_help": search_help,
    "hand_over": hand_over,
}


def instruction_for(said: str) -> str:
    matching = (name for name, words in PROBLEMS.items() if re.search(words, said, re.IGNORECASE))
    problem = next(matching, "Anything else")
    return next((line for line in PROMPT.read_text().splitlines() if problem in line), "")


def answer(said: str) -> Json:
    instruction, order_ids = instruction_for(said), re.findall(r"\b\d{5}\b", said)
    sentences = ["I am so sorry about this."] if "apologise" in instruction else []
    calls: list[Json] = []
    for name in (word for word in re.findall(r"\w+", instruction) if word in TOOLS):
        about_order = TOOLS[name] in ORDER_TOOLS
        if about_order and not order_ids:
            sentences.append("What is your order number?")
            break
        if f"{name} unless it has shipped" in instruction and ORDERS[order_ids[-1]]["shipped"]:
            sentences.append("That order has already shipped, but you can return it.")
            break
        arguments = {"order_id": order_ids[-1]} if about_order else {"query": said}
        result = TOOLS[name](**arguments)
        calls.append({"name": name, "arguments": arguments, "result": result})
        sentences.append(result.get("stop") or result.get("say", ""))
        if "stop" in result:
            break
    return {
        "output": " ".join(filter(None, sentences)),
        "tool_calls": calls,
        "sources": [call["result"]["source"] for call in calls if "source" in call["result"]],
        "model": "keyword-rules",
        "cost": 0,
    }


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        messages = request.get("messages") or [{"role": "user", "content": request["input"]}]
        said = " ".join(message["content"] for message in messages if message["role"] == "user")
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer(said)).encode())


if __name__ == "__main__":
    ThreadingHTTPServer.request_queue_size = 128
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
