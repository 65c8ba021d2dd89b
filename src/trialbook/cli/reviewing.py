"""The review in a terminal: one keypress an answer, each stored at once."""

import shutil
import sys

import click

from trialbook.api import reviewing
from trialbook.cli.common import print_error, print_lines
from trialbook.engine.labelling import ReviewItem
from trialbook.records.errors import UsageError
from trialbook.records.label import Human
from trialbook.report.review import item_lines, reveal_line, review_lines
from trialbook.report.text import one_line

_VERDICTS: dict[str, Human] = {"p": "pass", "f": "fail"}
_KEYS = "[p]ass  [f]ail  [n]ote  note on the [l]ast  [u]ndo  [s]kip  [q]uit"
_KEYS_AT_THE_END = "all done: note on the [l]ast  [u]ndo  [q]uit"


class Sitting:
    def __init__(self, run: str | None, db: str | None) -> None:
        self._db = db
        self._review = reviewing.review(run, db=db)
        self._skipped: set[str] = set()
        self._last: ReviewItem | None = None

    def hold(self) -> None:
        goes_on = self._review.next_key is not None
        if goes_on:
            print_lines([f"reviewing run {self._review.run_id}; the judge's verdict follows yours"])
        while goes_on:
            goes_on = self._turn()
            self._review = reviewing.review(self._review.run_id, db=self._db)
        print_lines(["", *review_lines(self._review)])

    def _turn(self) -> bool:
        """Shows the next answer, and reads keys until one moves on. False ends the sitting."""
        waiting = (each.key for each in self._review.items if each.human is None)
        key = next((each for each in waiting if each not in self._skipped), None)
        if key:
            self._show(reviewing.review_item(key, db=self._db))
        last_key, note = self._review.last_key, None
        print_lines([_KEYS if key else _KEYS_AT_THE_END])
        while (pressed := _read_key()) != "q":
            try:
                if key and pressed in _VERDICTS:
                    self._last = reviewing.label(key, _VERDICTS[pressed], note, db=self._db)
                    print_lines([reveal_line(self._last)])
                    return True
                if key and pressed == "s":
                    self._skipped.add(key)
                    return True
                if last_key and pressed == "u":
                    self._undo(last_key)
                    return True
                if key and pressed == "n":
                    note = _read_note()
                    print_lines(["[p]ass or [f]ail?"])
                elif last_key and pressed == "l":
                    self._annotate(last_key)
            except UsageError as error:
                print_error(f"error: {error}")
        return False

    def _show(self, item: ReviewItem) -> None:
        lines = ["", *item_lines(item, self._review)]
        columns, rows = shutil.get_terminal_size()
        if self._last and sum(len(line) // columns + 1 for line in lines) > rows - 3:
            lines.append(f"(before this, {reveal_line(self._last)})")  # It has scrolled away.
        print_lines(lines)

    def _undo(self, key: str) -> None:
        item = reviewing.unlabel(key, db=self._db)
        self._last = None
        self._skipped.discard(key)
        print_lines([f"took back the label on {one_line(item.case_id)}"])

    def _annotate(self, key: str) -> None:
        if human := reviewing.review_item(key, db=self._db).human:
            item = reviewing.label(key, human, _read_note(), db=self._db)
            print_lines([f"noted on {one_line(item.case_id)}"])


def _read_key() -> str:
    """The end of the input is a "q"."""
    try:
        return (click.getchar() if sys.stdin.isatty() else sys.stdin.read(1)).lower() or "q"
    except EOFError:
        return "q"


def _read_note() -> str:
    click.echo("note: ", nl=False)
    return sys.stdin.readline()
