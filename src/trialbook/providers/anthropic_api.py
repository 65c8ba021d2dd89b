"""Anthropic's Messages and Message Batches APIs."""

from collections.abc import AsyncIterable, Mapping
from typing import Any

import anthropic

from trialbook.providers.base import BatchResults, Completion, Endpoint, Prompt
from trialbook.providers.replies import has_ended, part_of, read_completion, result_lines
from trialbook.providers.usage import read_usage
from trialbook.records.errors import CallError, RejectedError

_SPEND_CAPS = ("enforced_spend_limit_reached", "contract_spend_limit_reached")
_BATCHES = "/v1/messages/batches"


def connect(endpoint: Endpoint) -> anthropic.AsyncAnthropic:
    client = anthropic.AsyncAnthropic(
        api_key=endpoint.api_key,
        base_url=endpoint.base_url,
        default_headers=endpoint.headers,
        max_retries=0,
        timeout=None,
        open_telemetry=False,  # Or a Python agent's traces would fill with the judge's calls.
        http_client=anthropic.DefaultAioHttpClient(follow_redirects=False),
    )
    _ = client.messages.with_streaming_response  # Loads the rest of the SDK off the event loop.
    return client


def request(endpoint: Endpoint, prompt: Prompt) -> dict[str, Any]:
    """Sends no `thinking` and no unasked `effort`: several models answer 400 to them."""
    instructions = [prompt.system] if prompt.system else []
    messages = []
    for message in prompt.marked({"cache_control": {"type": "ephemeral"}}):
        if message["role"] in ("system", "developer"):
            instructions += _texts_in(message.get("content"))
        else:
            messages.append(message)
    settings = endpoint.settings
    body = {"model": endpoint.model, "max_tokens": settings.max_tokens, "messages": messages}
    if instructions:
        body["system"] = "\n\n".join(instructions)
    output: dict[str, Any] = {}
    if settings.effort:
        output["effort"] = settings.effort
    if prompt.schema:
        output["format"] = {"type": "json_schema", "schema": prompt.schema}
    if output:
        body["output_config"] = output
    return body


def _texts_in(content: Any) -> list[str]:
    """A message's content is text, or a list of parts."""
    parts = content if isinstance(content, list) else [content]
    return [
        str(part.get("text", part) if isinstance(part, dict) else part) for part in parts if part
    ]


def send(client: anthropic.AsyncAnthropic, request: dict[str, Any]) -> Any:
    return client.messages.with_streaming_response.create(**request)


def read(reply: Any) -> Completion:
    text = "".join(block["text"] for block in reply["content"] if block["type"] == "text")
    stop = reply.get("stop_reason")
    unusable = None if stop == "end_turn" else f"the model stopped with {stop}"
    return Completion(text, reply.get("model"), read_usage(reply.get("usage")), unusable)


def is_spent_quota(status: int, error: dict[str, Any]) -> bool:
    code = part_of(error, "details").get("error_code")
    # A limit that the customer set, and an empty balance, arrive as a 400 with no code.
    message = str(error.get("message"))
    in_words = "specified API usage limits" in message or "credit balance is too low" in message
    return code in _SPEND_CAPS or (status == 400 and in_words)


def batches(client: anthropic.AsyncAnthropic) -> AsyncIterable[Any]:
    return client.messages.batches.list()


def may_be(listed: Any, token: str, size: int) -> bool:
    """A batch carries no mark of ours."""
    counts = listed.request_counts
    states = ("processing", "succeeded", "errored", "canceled", "expired")
    return bool(sum(getattr(counts, state) for state in states) == size)


async def submit(client: anthropic.AsyncAnthropic, token: str, requests: Mapping[str, Any]) -> str:
    items: Any = [{"custom_id": name, "params": params} for name, params in requests.items()]
    return (await client.messages.batches.create(requests=items)).id


async def results(client: anthropic.AsyncAnthropic, batch_id: str) -> BatchResults | None:
    status = (await client.messages.batches.retrieve(batch_id)).processing_status
    if not has_ended(status, ("in_progress", "canceling"), ("ended",)):
        return None
    # Not `results_url`, which the SDK would send our key to, whatever host it names.
    content = await client.get(f"{_BATCHES}/{batch_id}/results", cast_to=bytes)
    answers: dict[str, Completion | CallError] = {}
    cut_short = None
    for name, line in result_lines(content):
        result, error = part_of(line, "result"), part_of(line, "result", "error", "error")
        problem = f"{error.get('type', result.get('type'))}: {error.get('message', 'no answer')}"
        if result.get("type") == "succeeded":
            answers[name] = read_completion(read, result.get("message"))
        elif error.get("type") in ("invalid_request_error", "not_found_error"):
            answers[name] = RejectedError(problem)
        else:
            answers[name] = CallError(problem)
        if result.get("type") == "canceled":
            cut_short = "it was cancelled"
        elif error.get("type") == "billing_error" or is_spent_quota(400, error):
            cut_short = f"the quota is spent ({problem})"
    return BatchResults(answers, cut_short)
