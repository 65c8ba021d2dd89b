"""OpenAI's chat completions and batches, and the servers that copy them."""

import re
from collections.abc import AsyncIterable, Mapping, Sequence
from typing import Any, Final
from urllib.parse import urlsplit

import openai
from msgspec.json import Encoder

from trialbook.providers.base import BatchResults, Completion, Endpoint, Prompt
from trialbook.providers.replies import has_ended, part_of, read_completion, result_lines
from trialbook.providers.usage import read_usage
from trialbook.records.case import Message
from trialbook.records.errors import CallError, RejectedError

_SPENT_QUOTA = (
    "insufficient_quota",
    "credit_balance_exhausted",
    "organization_spend_limit_exceeded",
    "project_spend_limit_exceeded",
    "organization_usage_limit_exceeded",
    "api_key_spend_limit_exceeded",
    "billing_not_active",
)
_CHAT: Final = "/v1/chat/completions"
_REASONS = re.compile(r"gpt-[5-9]|o\d\b")  # Also behind a gateway.
_AT_WORK = ("validating", "in_progress", "finalizing", "cancelling")
_ENDED = ("completed", "failed", "expired", "cancelled")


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
    body: dict[str, Any] = {"model": endpoint.model, _token_cap(endpoint): settings.max_tokens}
    messages: Sequence[Message] = prompt.messages
    if prompt.cache_after is not None and _takes_breakpoints(endpoint.model):
        messages = prompt.marked({"prompt_cache_breakpoint": {"mode": "explicit"}})
        body["prompt_cache_options"] = {"mode": "explicit"}
    system = [{"role": "system", "content": prompt.system}] if prompt.system else []
    body["messages"] = [*system, *messages]
    if settings.temperature is not None:
        body["temperature"] = settings.temperature
    if settings.effort:
        body["reasoning_effort"] = settings.effort
    if prompt.schema:
        schema = {"name": "answer", "strict": True, "schema": prompt.schema}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    return body


def _takes_breakpoints(model: str) -> bool:
    """From gpt-5.6 on, a write to the cache costs extra, and goes where it is asked for. Older
    models and local servers find a shared start by themselves."""
    version = re.match(r"gpt-([5-9])(?:\.(\d+))?\b", model)
    return version is not None and (int(version[1]), int(version[2] or 0)) >= (5, 6)


def _token_cap(endpoint: Endpoint) -> str:
    """OpenAI's reasoning models reject the old name, and Ollama ignores the new one."""
    host = urlsplit(endpoint.base_url).hostname or ""
    is_openai = host.endswith((".openai.com", ".azure.com")) or _REASONS.match(endpoint.model)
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


def batches(client: openai.AsyncOpenAI) -> AsyncIterable[Any]:
    return client.batches.list()


def may_be(listed: Any, token: str, size: int) -> bool:
    return (listed.metadata or {}).get("trialbook") == token


async def submit(client: openai.AsyncOpenAI, token: str, requests: Mapping[str, Any]) -> str:
    lines = [
        {"custom_id": name, "method": "POST", "url": _CHAT, "body": body}
        for name, body in requests.items()
    ]
    content = Encoder().encode_lines(lines)
    file = await client.files.create(file=(f"trialbook-{token}.jsonl", content), purpose="batch")
    batch = await client.batches.create(
        input_file_id=file.id,
        endpoint=_CHAT,
        completion_window="24h",
        metadata={"trialbook": token},
    )
    return batch.id


async def results(client: openai.AsyncOpenAI, batch_id: str) -> BatchResults | None:
    batch = await client.batches.retrieve(batch_id)
    if not has_ended(batch.status, _AT_WORK, _ENDED):
        return None
    answers: dict[str, Completion | CallError] = {}
    cut_short = "it was cancelled" if batch.status == "cancelled" else None
    if batch.status == "failed":
        errors = batch.errors.data if batch.errors else None
        cut_short = f"{errors[0].code}: {errors[0].message}" if errors else "it failed"
    for file_id in filter(None, (batch.output_file_id, batch.error_file_id)):
        download = await client.files.content(file_id)
        for name, line in result_lines(await download.aread()):
            response = part_of(line, "response")
            error = part_of(line, "error") or part_of(response, "body", "error")
            status = response.get("status_code")
            problem = f"{error.get('code') or status}: {error.get('message', 'no answer')}"
            if status == 200 and not error:
                answers[name] = read_completion(read, response.get("body"))
            elif status in (400, 404):
                answers[name] = RejectedError(problem)
            else:
                answers[name] = CallError(problem)
            if is_spent_quota(429, error):
                cut_short = f"the quota is spent ({problem})"
    return BatchResults(answers, cut_short)
