"""An agent behind a URL."""

import re
from typing import Any
lazy from urllib.request import getproxies, proxy_bypass

import aiohttp
import msgspec
from aiohttp.connector import Connection
from yarl import URL

from trialbook.agents.base import Request
from trialbook.agents.reply import ReplyReader
from trialbook.records.base import to_json
from trialbook.records.errors import (
    CallError,
    KeyRefusedError,
    RateLimitedError,
    UnreachableError,
    UsageError,
)
from trialbook.records.limits import MAX_REPLY_BYTES, reply_too_large
from trialbook.records.trial import Reply
from trialbook.system.calls import body_as_json, read_body
from trialbook.system.throttle import retry_after

_PLACEHOLDER = re.compile(r"\$(input|messages|session_id)\b")
# Below the idle limit of the usual servers (gunicorn 2 s, uvicorn and Node 5 s). A request sent
# just as the server hangs up would count as the agent's error.
_KEEP_ALIVE_SECONDS = 1.0


class _Response(aiohttp.ClientResponse):
    """Does not reuse a connection after a 500: uvicorn drops it unannounced, and the next
    trial would be blamed."""

    async def start(self, connection: Connection) -> aiohttp.ClientResponse:
        protocol = connection.protocol
        await super().start(connection)
        if self.status >= 500 and protocol and self.content.is_eof():
            protocol.close()
        elif self.status >= 500 and protocol:
            protocol.force_close()
        return self


class HttpAgent:
    def __init__(
        self, url: str, headers: dict[str, str], template: Any, reader: ReplyReader
    ) -> None:
        try:
            self._url = URL(url)
        except ValueError as error:
            raise UsageError(f"the agent's address is not valid: {error}") from None
        if self._url.user and "authorization" in map(str.lower, headers):
            raise UsageError("give the agent's credentials in its address or in a header, not both")
        has_type = "content-type" in map(str.lower, headers)
        self._headers = headers if has_type else {"Content-Type": "application/json", **headers}
        self._template = template
        self._reader = reader

    async def open(self) -> None:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEP_ALIVE_SECONDS),
            headers=self._headers,
            timeout=aiohttp.ClientTimeout(),
            cookie_jar=aiohttp.DummyCookieJar(),  # Trials must not share a session.
            response_class=_Response,
            proxy=proxy_for(self._url),
        )

    async def send(self, request: Request) -> object:
        try:
            async with self._session.post(
                self._url,
                data=msgspec.json.encode(self._body(request)),
                headers={"Trialbook-Trial": request.id},
                allow_redirects=False,
            ) as response:
                if (response.content_length or 0) > MAX_REPLY_BYTES:
                    raise reply_too_large()
                body = await read_body(response.content.iter_any())
        except aiohttp.ClientConnectorError as error:
            cause = error.os_error.strerror or error.os_error
            raise UnreachableError(f"cannot connect to {self._url.origin()}: {cause}") from None
        except aiohttp.ClientResponseError as error:
            raise CallError(f"the answer is not HTTP: {error.message}") from None
        except aiohttp.ClientError as error:
            raise CallError(f"the connection was dropped: {error}") from None
        if response.status >= 300:
            raise _status_error(response, body)
        return body

    async def read(self, answer: object) -> Reply:
        return await self._reader.read(body_as_json(str(answer)))

    async def close(self) -> None:
        await self._session.close()

    def _body(self, request: Request) -> Any:
        if self._template is None and request.messages is None:
            return {"input": request.input}
        values = {
            "input": request.input,
            "messages": request.as_messages,
            "session_id": request.session_id,
        }
        return values if self._template is None else _filled(self._template, values)


def _filled(template: Any, values: dict[str, Any]) -> Any:
    """One pass over the template alone, so that a `$input` within a case stays as it is."""
    if isinstance(template, dict):
        return {key: _filled(item, values) for key, item in template.items()}
    if isinstance(template, list):
        return [_filled(item, values) for item in template]
    if not isinstance(template, str):
        return template
    if whole := _PLACEHOLDER.fullmatch(template):
        return values[whole[1]]
    return _PLACEHOLDER.sub(
        lambda found: value if isinstance(value := values[found[1]], str) else to_json(value),
        template,
    )


def _status_error(response: aiohttp.ClientResponse, body: str) -> CallError:
    status, wait = response.status, retry_after(response.headers)
    message = f"HTTP {status}: {body.strip() or response.reason}"
    if status == 429 or (status == 503 and wait is not None):
        return RateLimitedError(message, wait)
    if status in (401, 403):
        return KeyRefusedError(message)
    if status < 400:
        # Following it would send the headers to an address that the user did not name.
        return CallError(f"HTTP {status}: use the address {response.headers.get('Location')}")
    return CallError(message)


def proxy_for(url: URL) -> str | None:
    """Looked up once: aiohttp's own `trust_env` does it in a thread, for every request."""
    host = url.host or ""
    if host in ("localhost", "::1") or host.startswith("127.") or proxy_bypass(host):
        return None
    return getproxies().get(url.scheme)
