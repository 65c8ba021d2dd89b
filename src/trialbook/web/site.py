"""The app: guards first, then a page, worked out and rendered off the event loop."""

import asyncio
from collections.abc import Callable
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

from aiohttp import web
from markupsafe import Markup

from trialbook.records.errors import TrialbookError, UsageError
from trialbook.records.outside_json import whole_characters
from trialbook.report.html.render import content_policy, templates
from trialbook.web import (
    agents_page,
    comparison_pages,
    history_pages,
    judge_pages,
    run_pages,
    upkeep_pages,
)
from trialbook.web.guards import protective_headers, refusal
from trialbook.web.visit import Page, Redirect, Visit

View = Callable[[Visit], Page | Redirect]

_TEMPLATES = Path(__file__).parent / "templates"
_LONGEST_TEXT = 200_000


def _storable(text: str) -> str:
    """Neither SQLite nor git's command line can be handed every character of an address."""
    return whole_characters(text).replace("\0", "\N{REPLACEMENT CHARACTER}")


def _home(visit: Visit) -> Redirect:
    return Redirect("")


def _nowhere(visit: Visit) -> Page:
    raise UsageError("there is no page at this address")


_ROUTES: tuple[tuple[str, str, View], ...] = (
    ("GET", "", _home),
    ("GET", "/", history_pages.overview),
    ("GET", "/runs", history_pages.listing),
    ("GET", "/grid", history_pages.grid),
    ("GET", "/run", run_pages.run),
    ("GET", "/trial", run_pages.trial),
    ("GET", "/compare", comparison_pages.comparison),
    ("GET", "/side-by-side", comparison_pages.side_by_side),
    ("GET", "/agents", agents_page.agents),
    ("GET", "/review", judge_pages.review),
    ("POST", "/review", judge_pages.label),
    ("GET", "/judge", judge_pages.calibration),
    ("GET", "/health", upkeep_pages.health),
    ("GET", "/failures", upkeep_pages.failures),
)


class Site:
    def __init__(self, database: Path, token: str) -> None:
        self._database, self._token = database, token
        script = (_TEMPLATES / "keys_and_live.js").read_text(encoding="utf-8")
        self._policy = content_policy(script)
        self._templates = templates(
            _TEMPLATES,
            longest_text=_LONGEST_TEXT,
            policy=self._policy,
            script=Markup(script),
            address=self.address,
            run_address=lambda run_id: self.address("run", run=run_id),
            case_address=lambda run_id, case_id, repeat=None: self.address(
                "trial", run=run_id, case=case_id, repeat=repeat
            ),
            pair_address=lambda before, after, case_id: self.address(
                "side-by-side", before=before, after=after, case=case_id
            ),
        )

    def address(self, path: str = "", /, **query: object) -> str:
        given = urlencode({name: value for name, value in query.items() if value})
        return f"/{self._token}/{path}{'?' if given else ''}{given}"

    def application(self) -> web.Application:
        app = web.Application()
        for method, path, view in _ROUTES:
            app.router.add_route(method, f"/{{token}}{path}", partial(self._handle, view))
        app.router.add_route("*", "/{anything:(?s:.*)}", partial(self._handle, _nowhere))
        return app

    async def _handle(self, view: View, request: web.Request) -> web.Response:
        if reason := refusal(request, self._token):
            response = web.Response(status=403, text=f"{reason}\n")
        else:
            fields = {**request.query, **await request.post()}
            texts = {name: _storable(str(value)) for name, value in fields.items()}
            response = await asyncio.to_thread(self._respond, view, Visit(self._database, texts))
        response.headers.update(protective_headers(self._policy))
        return response

    def _respond(self, view: View, visit: Visit) -> web.Response:
        try:
            page = view(visit)
        except UsageError as error:
            page = Page("problem.html", {"heading": "Not found", "problems": error.problems}, 404)
        except TrialbookError as error:
            page = Page(
                "problem.html", {"heading": "Cannot be read", "problems": [str(error)]}, 503
            )
        if isinstance(page, Redirect):
            location = self.address(page.path, **page.query)
            return web.Response(status=303, headers={"Location": location})
        html = self._templates.get_template(page.template).render(page.context)
        return web.Response(status=page.status, text=html, content_type="text/html")
