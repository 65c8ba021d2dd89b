"""Progress on standard error: a bar in a terminal, and a line now and then in a log."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Self

lazy from rich import progress
lazy from rich.console import Console

from trialbook.records.progress import Progress
from trialbook.report.text import dollars, duration, one_line

_BAR_SECONDS = 0.2
_LOG_SECONDS = 20.0


class ShownProgress(Progress):
    """Drawn from a thread of its own, so that a trial costs the same whether or not one looks."""

    def __enter__(self) -> Self:
        self._started: float | None = None
        self._over = threading.Event()
        self._thread = threading.Thread(target=self._show, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        self._thread.join()

    def announce(self, message: str) -> None:
        print(one_line(message), file=sys.stderr, flush=True)

    def _show(self) -> None:
        while not self.total:
            if self._over.wait(_BAR_SECONDS):
                return
        self._started = monotonic() - _BAR_SECONDS
        if not sys.stderr.isatty():
            while not self._over.wait(_LOG_SECONDS):
                self.announce(self._status())
            return
        with self._bar() as draw:
            draw()
            while not self._over.wait(_BAR_SECONDS):
                draw()

    @contextmanager
    def _bar(self) -> Iterator[Callable[[], None]]:
        columns = progress.BarColumn(24), progress.TextColumn("{task.description}", markup=False)
        console = Console(stderr=True)
        # What a Python agent prints goes above the bar, if it was bound for this stream anyway.
        shared = sys.stdout is sys.stderr
        with progress.Progress(
            *columns, console=console, transient=True, auto_refresh=False, redirect_stdout=shared
        ) as bar:
            task = bar.add_task(self._status())
            yield lambda: bar.update(
                task,
                total=self.total,
                completed=self.done,
                description=self._status(),
                refresh=True,
            )

    def _status(self) -> str:
        parts = [f"{self.done}/{self.total} trials"]
        parts += [f"{n} {status}" for status in ("fail", "error") if (n := self.statuses[status])]
        if self.done and self._started:
            pace = (monotonic() - self._started) / self.done
            parts.append(f"{duration(max(1.0, pace * (self.total - self.done)))} left")
        if self.spent:
            parts.append(f"{dollars(self.spent)} spent")
        return "  ".join(parts)
