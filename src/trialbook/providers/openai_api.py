"""OpenAI's chat completions, and the servers that copy them."""

from typing import Any
from urllib.parse import urlsplit

import openai

from trialbook.providers.base import Completion, Endpoint, Prompt
from trialbook.providers.usage import read_usage

_SPENT_QUOTA = (
    "insufficient_quota",
    "credit_balance_exhausted",
    "organization_spend_limit_exceeded",
    "project_spend_limit_exceeded",
    "organization_usage_limit_exceeded",
    "api_key_spend_limit_exceeded",
    "billing_not_active",
)


def connect(endpoint: Endpoint) -> openai.AsyncOpenAI:
    client = openai.AsyncOpenAI(
        api_key=endpoint.api_key or "none",  # The SDK insists on one; local servers ignore it.
        base_url=endpoint.base_url,
        default_headers=endpoint.headers,
        max_retries=0,
        timeout=None,
        http_client=openai.DefaultAioHttpClient(follow_redirects=False),
    )
    _ = client.chat.completions.with_streaming_response  # Loads the rest off the event loop.
    return client


def request(endpoint: Endpoint, prompt: Prompt) -> dict[str, Any]:
    settings = endpoint.settings
    system = [{"role": "system", "content": prompt.system}] if prompt.system else []
    optional = {
        "temperature": settings.temperature,
        "reasoning_effort": settings.effort,
        "response_format": prompt.schema
        and {
            "type": "json_schema",
            "json_schema": {"name": "answer", "strict": True, "schema": prompt.schema},
        },
    }
    return {
        "model": endpoint.model,
        "messages": [*system, *prompt.messages],
        _token_cap(endpoint): settings.max_tokens,
        **{name: value for name, value in optional.items() if value is not None},
    }


def _token_cap(endpoint: Endpoint) -> str:
    """OpenAI's reasoning models reject the old name, and Ollama ignores the new one."""
    host = urlsplit(endpoint.base_url).hostname or ""
    is_openai = host.endswith((".openai.com", ".azure.com"))
    return endpoint.settings.token_cap or ("max_completion_tokens" if is_openai else "max_tokens")


def send(client: openai.AsyncOpenAI, request: dict[str, Any]) -> Any:
    return client.chat.completions.with_streaming_response.create(**request)


def read(reply: Any) -> Completion:
    choice = reply["choices"][0]
    message, finish = choice["message"], choice.get("finish_reason")
    unusable = None
    if message.get("refusal"):
        unusable = f"the model refused: {message['refusal']}"
    elif finish != "stop":
        unusable = f"the model stopped with {finish}"
    elif message.get("content") is None:
        unusable = "the model sent no text"
    text = message.get("content") or ""
    # Some local servers leave the model's reasoning at the start of its answer.
    if text.lstrip().startswith("<think>") and "</think>" in text:
        text = text.partition("</think>")[2].lstrip()
    return Completion(text, reply.get("model"), read_usage(reply.get("usage")), unusable)


def is_spent_quota(status: int, error: dict[str, Any]) -> bool:
    return error.get("type") in _SPENT_QUOTA or error.get("code") in _SPENT_QUOTA
