"""`accept`: moving drafts into the suite."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Self

from trialbook.api.arguments import Names, as_names
from trialbook.records.base import Record
from trialbook.records.case import Case
from trialbook.records.errors import UsageError, unknown
from trialbook.suite.appending import append_cases, case_fields, case_files, readable_id
from trialbook.suite.case_fields import read_case
from trialbook.suite.drafts import (
    add_rejected,
    as_accepted,
    default_drafts_file,
    read_cases,
    replace_drafts,
    trace_key,
)
from trialbook.suite.files import shown
from trialbook.suite.project import find_project
lazy from trialbook.redaction.personal import hidden

File = str | PathLike[str] | None


class Accepted(Record, frozen=True, omit_defaults=False):
    suite: str
    accepted: list[str]
    rejected: list[str]
    left: int


class Drafts:
    """The drafts that wait. The suite gets each case as it is accepted; the file of drafts is
    brought up to date on leaving the `with` block."""

    def __init__(self, drafts: File = None, suite: File = None, cases: Names = ()) -> None:
        project = find_project()
        self._path = Path(drafts or default_drafts_file(project.root)).absolute()
        self._suite = case_files(Path(suite or project.root / "evals").absolute())
        if not self._path.is_file():
            raise UsageError(f"{shown(self._path)}: no drafts; `trialbook import` makes some")
        if self._path.resolve() in (path.resolve() for path in self._suite):
            raise UsageError(f"{shown(self._path)} is the suite itself; name a file of drafts")
        known = {case.id: case_fields(case) for path in self._suite for case in read_cases(path)}
        self._used = set(known)
        self._read = list(read_cases(self._path))
        # One that the suite already holds was accepted by a command that was then killed.
        self._waiting = {
            at: case
            for at, case in enumerate(self._read)
            if known.get(case.id) != as_accepted(case_fields(case))
        }
        ids, wanted = {case.id for case in self._waiting.values()}, as_names(cases)
        if problems := [unknown("draft", name, ids) for name in wanted if name not in ids]:
            raise UsageError(*problems)
        self.chosen = [at for at, case in self._waiting.items() if not wanted or case.id in wanted]
        self._accepted: list[str] = []
        self._rejected: list[Case] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        add_rejected(self._path, self._rejected)
        if (left := list(self._waiting.values())) != self._read:
            replace_drafts(self._path, self._read, left)

    def __getitem__(self, number: int) -> Case:
        return self._waiting[number]

    def accept(self, *numbers: int) -> None:
        cases = [self._waiting[number] for number in numbers]
        if used := [case.id for case in cases if case.id in self._used]:
            raise UsageError(*(f'the suite already has another case "{name}"' for name in used))
        append_cases(self._suite[0], [as_accepted(case_fields(case)) for case in cases])
        self._accepted += [self._waiting.pop(number).id for number in numbers]

    def reject(self, number: int) -> None:
        self._rejected.append(self._waiting.pop(number))

    def change(self, number: int, fields: Mapping[str, Any]) -> None:
        self._waiting[number] = read_case(fields)

    def hide(self, number: int, name: str) -> None:
        """Replaces a name that redaction missed, in the whole draft and in its id."""
        case = self._waiting[number]
        fields = case_fields(case)
        if (changed := hidden(fields, name)) == fields:
            raise UsageError(f'the draft does not hold the word "{name}"')
        if changed["id"] != case.id:
            changed["id"] = readable_id(
                changed["id"].replace("-", " "), trace_key(case) or case.id[-6:]
            )
        self.change(number, changed)

    @property
    def result(self) -> Accepted:
        rejected = [case.id for case in self._rejected]
        return Accepted(shown(self._suite[0]), self._accepted, rejected, len(self._waiting))


def accept_drafts(drafts: File = None, *, suite: File = None, cases: Names = ()) -> Accepted:
    """Moves the drafts with these ids, or else all of them, into the suite."""
    with Drafts(drafts, suite, cases) as waiting:
        waiting.accept(*waiting.chosen)
    return waiting.result
