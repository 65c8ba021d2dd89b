"""`demo`: a real project in a real repository, broken by one line of its prompt."""

import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import chdir
from pathlib import Path

from trialbook.api.reading import transcripts
from trialbook.api.running import run
from trialbook.records.base import to_json
from trialbook.records.errors import UsageError
from trialbook.report.run import run_lines
from trialbook.report.transcripts import reply_lines
from trialbook.system.git import ask_git

_SHOP = Path(__file__).parent / "shop"
_PROMPT = Path("prompts/support.md")
_DATABASE = "evals/results.db"  # Named, so that TRIALBOOK_DB cannot mix the demo into real results.
_GOOD_LINE = "- Double charge: call lookup_order, then create_refund for the second charge."
_BAD_LINE = "- Double charge: call lookup_order, then apologise warmly."
_CASE = "refund-double-charge"


def tour(folder: str | None) -> Iterator[Iterable[str]]:
    """Does one step at a time, and yields what to print about it."""
    project = _write_project(folder)
    with chdir(project):
        _git("init")
        _commit("Add the support agent and its cases")
        yield [f"A support agent and its cases are in {project}", "", "$ trialbook run"]
        before = run(db=_DATABASE)
        yield run_lines(before)

        _PROMPT.write_text(_PROMPT.read_text().replace(_GOOD_LINE, _BAD_LINE))
        _commit("Make the replies warmer")
        yield ["", "Now one line of the prompt is edited. Nothing crashes.", ""]
        yield [f"  was: {_GOOD_LINE}", f"  now: {_BAD_LINE}", "", "$ trialbook run"]
        after = run(db=_DATABASE)
        yield run_lines(after)

        for label, result in (("before", before), ("after", after)):
            trial = transcripts(_CASE, result.run_id, db=_DATABASE).transcripts[0].trial
            replies = trial.replies if trial else ()
            yield ["", f"{_CASE}, {label}:", *(line for r in replies for line in reply_lines(r))]
    yield ["", f"Look around: cd {shlex.quote(str(project))} && trialbook history"]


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
