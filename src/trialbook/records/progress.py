"""How far a command has come. The engine only counts; whoever shows it reads when they like."""

from collections import Counter

from trialbook.records.verdict import Status


class Progress:
    def __init__(self) -> None:
        self.run_ids: list[str] = []
        self.total = 0
        self.done = 0
        self.statuses: Counter[Status] = Counter()
        self.spent = 0.0

    def announce(self, message: str) -> None:
        """Says something that should not wait for the report."""
