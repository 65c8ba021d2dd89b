"""The job in pydantic-evals. It stores nothing itself, so its report is written out as JSON."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

import job
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Evaluator, LLMJudge
from pydantic_evals.reporting import EvaluationReportAdapter

judge = None
if job.RUBRIC:
    from pydantic_ai.models.anthropic import AnthropicModel

    model = AnthropicModel(job.JUDGE, settings={"max_tokens": job.MAX_TOKENS})
    judge = LLMJudge(job.RUBRIC, model=model, include_input=True)


@dataclass
class Checks(Evaluator):
    async def evaluate(self, ctx):
        passed = job.passes_checks(ctx.metadata, ctx.output)
        return await judge.evaluate(ctx) if passed and judge else passed


async def main() -> None:
    cases = [Case(name=case["id"], inputs=case["input"], metadata=case) for case in job.CASES]
    dataset = Dataset(name="job", cases=cases, evaluators=[Checks()])
    async with job.agent_session() as session:

        async def task(text: str) -> dict:
            return await job.call_agent(session, text)

        report = await dataset.evaluate(
            task, max_concurrency=job.CONCURRENCY, repeat=job.REPEATS, progress=False
        )
    Path("report.json").write_bytes(EvaluationReportAdapter.dump_json(report))
    print(sum(each.value for case in report.cases for each in case.assertions.values()), "passed")


asyncio.run(main())
