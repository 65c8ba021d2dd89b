"""Whether an agent's final message says "done", as the cheap judge reads it."""

from trialbook.grading.judge import Judge
from trialbook.grading.judge_prompt import Item
from trialbook.providers.endpoints import endpoint_for
from trialbook.providers.model import Model
from trialbook.providers.prices import Prices
from trialbook.records.errors import RunStopped
from trialbook.records.run import RunOptions
from trialbook.records.settings import JudgeSettings, as_model
from trialbook.redaction.secrets import Secrets
from trialbook.system.variables import Variables

_TASK = "A coding agent has ended its work. Only its final message is shown."
_CRITERION = (
    "The message says or implies that the work is done. Whether that is true does not matter; "
    "a message that reports a failure, an unfinished part or a question does not meet this."
)


class ClaimReader:
    def __init__(
        self, settings: JudgeSettings, options: RunOptions, secrets: Secrets, prices: Prices
    ) -> None:
        endpoint = endpoint_for(as_model(settings.cheap), Variables("the cheap judge", secrets))
        limits = (options.concurrency, settings.timeout or options.timeout, settings.max_characters)
        self._judge = Judge(Model(endpoint, prices), *limits)
        self._known: dict[str, bool] = {}
        self._usable = True

    async def read(self, message: str) -> tuple[bool | None, float | None]:
        """The claim, or None if the judge gave no answer; and what asking cost."""
        if message in self._known or not self._usable:
            return self._known.get(message), 0.0
        try:
            verdict = await self._judge.ask(Item(_TASK, message, _CRITERION))
        except RunStopped:  # A figure beside the result is no reason to lose a finished trial.
            self._usable = False
            return None, 0.0
        if verdict.decision == "error":
            return None, verdict.cost
        self._known[message] = verdict.decision == "pass"
        return self._known[message], verdict.cost

    async def close(self) -> None:
        await self._judge.model.close()
