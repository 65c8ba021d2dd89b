"""The job in DeepEval, with no cache and no display. It grades replies that are already there."""

import asyncio

import job
from deepeval import evaluate
from deepeval.evaluate import AsyncConfig, CacheConfig, DisplayConfig
from deepeval.metrics import BaseMetric, GEval
from deepeval.test_case import LLMTestCase, SingleTurnParams

judge = None
if job.RUBRIC:
    from functools import cache

    from deepeval.models import AnthropicModel

    class SharedClient(AnthropicModel):
        load_model = cache(AnthropicModel.load_model)  # It would make a client for every call.

    judge = SharedClient(job.JUDGE)


class Checks(BaseMetric):
    __name__ = "checks"
    threshold = 0.5

    async def a_measure(self, test_case, *args, **kwargs):
        self.score = float(job.passes_checks(**test_case.metadata))
        if self.score and judge:
            # Given the steps, it makes one call and not two.
            seen = [SingleTurnParams.INPUT, SingleTurnParams.ACTUAL_OUTPUT]
            rubric = GEval("rubric", seen, evaluation_steps=[job.RUBRIC], model=judge)
            self.score = await rubric.a_measure(test_case, _show_indicator=False)
        self.success = self.is_successful()
        return self.score

    def measure(self, test_case, *args, **kwargs):
        return asyncio.run(self.a_measure(test_case))

    def is_successful(self):
        return self.score >= self.threshold


async def call_agent() -> list[LLMTestCase]:
    work, done = iter(job.CASES * job.REPEATS), []

    async def worker() -> None:
        for case in work:
            reply = await job.call_agent(session, case["input"])
            both = {"case": case, "reply": reply}
            done.append(
                LLMTestCase(input=case["input"], actual_output=reply["output"], metadata=both)
            )

    async with job.agent_session() as session:
        await asyncio.gather(*(worker() for _ in range(job.CONCURRENCY)))
    return done


result = evaluate(
    asyncio.run(call_agent()),
    [Checks()],
    async_config=AsyncConfig(max_concurrent=job.CONCURRENCY),
    display_config=DisplayConfig(
        show_indicator=False, print_results=False, inspect_after_run=False
    ),
    cache_config=CacheConfig(write_cache=False),
)
print(sum(each.success for each in result.test_results), "passed")
