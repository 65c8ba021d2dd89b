"""`demo`: a real project in a real repository, broken by one line of its prompt."""

import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import chdir
from pathlib import Path

from trialbook.api.deciding import baseline, gate
from trialbook.api.reading import compare
from trialbook.api.reporting import report_html
from trialbook.api.running import run
from trialbook.demo.coding import coding_step
from trialbook.records.base import to_json
from trialbook.records.errors import UsageError
from trialbook.report.baseline import baseline_lines
from trialbook.report.comparison import comparison_lines
from trialbook.report.gate import gate_lines
from trialbook.report.run import run_lines
from trialbook.store.database import keep_out_of_git
from trialbook.system.git import ask_git

_SHOP = Path(__file__).parent / "shop"
_PROMPT = Path("prompts/support.md")
_DATABASE = "evals/results.db"  # Named, so that TRIALBOOK_DB cannot mix the demo into real results.
_GOOD_LINE = "- Double charge: call lookup_order, then create_refund for the second charge."
_BAD_LINE = "- Double charge: call lookup_order, then apologise warmly."
_REPORT = "report.html"


def tour(folder: str | None) -> Iterator[Iterable[str]]:
    """Does one step at a time, and yields what to print about it."""
    project = _write_project(folder)
    with chdir(project):
        _git("init")
        keep_out_of_git(project / _REPORT)
        _commit("Add the support agent and its cases")
        yield [f"A support agent and its cases are in {project}", "", "$ trialbook run"]
        yield run_lines(run(db=_DATABASE))
        yield coding_step(_DATABASE)

        yield ["", "$ trialbook baseline"]
        recorded = baseline(db=_DATABASE)
        yield baseline_lines(recorded)
        _commit("Record the baseline")

        _PROMPT.write_text(_PROMPT.read_text().replace(_GOOD_LINE, _BAD_LINE))
        _commit("Make the replies warmer")
        yield ["", "Now one line of the prompt is edited. Nothing crashes.", "", "$ trialbook gate"]
        gated = gate(db=_DATABASE)
        yield gate_lines(gated)

        both = recorded.run_id or "", gated.run_id
        yield ["", "$ trialbook compare", *comparison_lines(compare(*both, db=_DATABASE))]
        report_html(_REPORT, *both, db=_DATABASE)
        yield ["", f"$ trialbook report latest~1 latest --html {_REPORT}", f"wrote {_REPORT}"]
    yield ["", f"Look around: cd {shlex.quote(str(project))} && trialbook serve"]


def _write_project(folder: str | None) -> Path:
    project = Path(folder or tempfile.mkdtemp(prefix="trialbook-demo-")).absolute()
    if project.exists() and (not project.is_dir() or any(project.iterdir())):
        raise UsageError(f"{project} is not empty; name a new folder for the demo")
    # Only the bytes are copied: an installed package may be read-only.
    for source in _SHOP.rglob("*.*"):
        if "__pycache__" not in source.parts:
            target = project / source.relative_to(_SHOP)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)
    settings = project / "trialbook.toml"
    python = to_json(shlex.quote(sys.executable))[1:-1]
    settings.write_text(settings.read_text().replace("python3", python))
    return project


def _commit(message: str) -> None:
    _git("add", "--all")
    _git("commit", "--message", message)


def _git(*arguments: str) -> None:
    own = (
        "user.name=demo",
        "user.email=demo@example.com",
        "commit.gpgsign=false",
        "core.hooksPath=/dev/null",
    )
    if ask_git(Path.cwd(), *(word for each in own for word in ("-c", each)), *arguments) is None:
        raise UsageError(f"`git {arguments[0]}` failed; the demo needs git")
