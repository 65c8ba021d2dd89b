"""The HTTP provider as an agent behind a URL."""

import re
from typing import Any
from urllib.parse import urlencode

from trialbook.importers.promptfoo.losses import NoCounterpartError
from trialbook.importers.promptfoo.templates import Renderer, printed
from trialbook.records.base import to_json
from trialbook.records.outside_json import parse_json

_STEP = re.compile(r"""\??\.([A-Za-z_$][\w$]*)|(?:\?\.)?\[(?:(\d+)|'([^'\\]*)'|"([^"\\]*)")\]""")
_PATH = re.compile(
    rf"(?:\(?json[\w, ]*\)? *=> *|return +)?(?:json(?P<steps>(?:{_STEP.pattern})*)|text);?"
)


def http_agent(kind: str, settings: dict[str, Any], renderer: Renderer) -> dict[str, Any]:
    """What it uses of `settings` it takes out."""
    if code := settings.keys() & {"request", "transformRequest"}:
        raise NoCounterpartError(f'its "{min(code)}" has no counterpart')
    if (method := str(settings.pop("method", "GET")).upper()) != "POST":
        raise NoCounterpartError(f"an agent is called with POST, not {method}")
    url = renderer.text(str(settings.pop("url", kind)))
    if query := _texts(renderer.data(settings.pop("queryParams", {}))):
        url += ("&" if "?" in url else "?") + urlencode(query, safe="${}")
    headers = _texts(renderer.data(settings.pop("headers", {})))
    content_type = next((name for name in headers if name.lower() == "content-type"), "")
    if "json" not in headers.pop(content_type, "json"):
        raise NoCounterpartError("an agent is sent JSON, and no other Content-Type")
    request = _body(settings.pop("body", None), renderer)
    if renderer.unset:
        raise NoCounterpartError(f'its request reads "{min(renderer.unset)}", which varies by test')
    if "$input" in to_json([url, headers]) or not re.search(r"\$input\b", to_json(request)):
        raise NoCounterpartError("the prompt must be in its body, as it is, and only there")
    older = settings.pop("responseParser", "json")
    response = {"output": _output_path(str(settings.pop("transformResponse", older)))}
    return {"url": url, "headers": headers, "request": request, "response": response}


def _texts(table: Any) -> dict[str, str]:
    if not isinstance(table, dict):
        raise NoCounterpartError("its headers and queryParams must be objects")
    return {name: printed(value) for name, value in table.items()}


def _body(template: Any, renderer: Renderer) -> dict[str, Any]:
    body = renderer.data(template)
    try:
        body = parse_json(body) if isinstance(body, str) else body
    except ValueError:
        body = None
    if not isinstance(body, dict) or _holds_null(body):
        raise NoCounterpartError("its body must be a JSON object with no null in it")
    return body


def _holds_null(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_holds_null, value.values() if isinstance(value, dict) else value))
    return value is None


def _output_path(code: str) -> str:
    """JMESPath for a JavaScript expression that is only a path, as `json.choices[0].text` is."""
    if not (found := _PATH.fullmatch(code.strip())) or code.rstrip("; \n").endswith(".length"):
        raise NoCounterpartError("its transformResponse is code, and is not run")
    path = ""
    for name, index, *quoted in _STEP.findall(found["steps"] or ""):
        key = name or "".join(quoted)
        plain = key if re.fullmatch(r"[A-Za-z_]\w*", key, re.A) else to_json(key)
        path += f"[{index}]" if index else f".{plain}"
    return path.removeprefix(".") or "@"
