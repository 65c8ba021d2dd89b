"""Anthropic's Messages API."""

from typing import Any

import anthropic

from trialbook.providers.base import Completion, Endpoint, Prompt
from trialbook.providers.usage import read_usage

_SPEND_CAPS = ("enforced_spend_limit_reached", "contract_spend_limit_reached")


def connect(endpoint: Endpoint) -> anthropic.AsyncAnthropic:
    client = anthropic.AsyncAnthropic(
        api_key=endpoint.api_key,
        base_url=endpoint.base_url,
        default_headers=endpoint.headers,
        max_retries=0,
        timeout=None,
        http_client=anthropic.DefaultAioHttpClient(follow_redirects=False),
    )
    _ = client.messages.with_streaming_response  # Loads the rest of the SDK off the event loop.
    return client


def request(endpoint: Endpoint, prompt: Prompt) -> dict[str, Any]:
    """Sends no `thinking` and no unasked `effort`: several models answer 400 to them."""
    instructions = [m.get("content") for m in prompt.messages if m["role"] == "system"]
    system = "\n\n".join(str(text) for text in (prompt.system, *instructions) if text)
    output: dict[str, Any] = {}
    if endpoint.settings.effort:
        output["effort"] = endpoint.settings.effort
    if prompt.schema:
        output["format"] = {"type": "json_schema", "schema": prompt.schema}
    optional = {"system": system, "output_config": output}
    return {
        "model": endpoint.model,
        "max_tokens": endpoint.settings.max_tokens,
        "messages": [message for message in prompt.messages if message["role"] != "system"],
        **{name: value for name, value in optional.items() if value},
    }


def send(client: anthropic.AsyncAnthropic, request: dict[str, Any]) -> Any:
    return client.messages.with_streaming_response.create(**request)


def read(reply: Any) -> Completion:
    text = "".join(block["text"] for block in reply["content"] if block["type"] == "text")
    stop = reply.get("stop_reason")
    unusable = None if stop == "end_turn" else f"the model stopped with {stop}"
    return Completion(text, reply.get("model"), read_usage(reply.get("usage")), unusable)


def is_spent_quota(status: int, error: dict[str, Any]) -> bool:
    details = error.get("details")
    code = details.get("error_code") if isinstance(details, dict) else None
    # A limit that the customer set, and an empty balance, arrive as a 400 with no code.
    message = str(error.get("message"))
    in_words = "specified API usage limits" in message or "credit balance is too low" in message
    return code in _SPEND_CAPS or (status == 400 and in_words)
