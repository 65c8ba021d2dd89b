"""Who may ask: a browser on this machine, with the printed address, and on no other site's behalf.

The token is part of every path and not a cookie, which a browser would also hand to whatever
else listens on this machine, the agent under test included.
"""

import re
from secrets import compare_digest

from aiohttp import web

# Any port, so that a tunnel may use its own. A name that merely resolves to us is refused.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.I)


def refusal(request: web.Request, token: str) -> str | None:
    host, origin = request.headers.get("Host", ""), request.headers.get("Origin")
    if not _OWN_HOST.fullmatch(host):
        return "trialbook answers only to 127.0.0.1 and localhost."
    if origin != f"http://{host}" and (origin is not None or request.method == "POST"):
        return "trialbook answers only to its own pages."
    given = request.path.removeprefix("/").partition("/")[0]
    if not (given.isascii() and compare_digest(given, token)):
        return "Open the whole address that `trialbook serve` printed. It is new at each start."
    return None


def protective_headers(policy: str) -> dict[str, str]:
    return {
        "Content-Security-Policy": f"{policy}; frame-ancestors 'none'",
        "Cache-Control": "no-store",
        "Cross-Origin-Opener-Policy": "same-origin",
        "Cross-Origin-Resource-Policy": "same-origin",
        # With "no-referrer", browsers would send our own forms with `Origin: null`.
        "Referrer-Policy": "same-origin",
        "X-Content-Type-Options": "nosniff",
    }
