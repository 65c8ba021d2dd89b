"""The job in Inspect, with no display, no realtime log and no model but the judge."""

import asyncio

import job
from inspect_ai import Task, eval_async
from inspect_ai.dataset import Sample
from inspect_ai.model import GenerateConfig, ModelOutput, get_model
from inspect_ai.scorer import CORRECT, INCORRECT, Score, accuracy, model_graded_qa, scorer
from inspect_ai.solver import solver
from inspect_ai.util._display import init_display_type


@solver
def agent(session):
    async def solve(state, generate):
        reply = state.metadata["reply"] = await job.call_agent(session, state.input_text)
        state.output = ModelOutput.from_content("agent", reply["output"])
        return state

    return solve


@scorer(metrics=[accuracy()])
def checks():
    judge = None
    if job.RUBRIC:
        config = GenerateConfig(max_tokens=job.MAX_TOKENS, max_retries=0)
        judge = model_graded_qa(model=get_model(f"anthropic/{job.JUDGE}", config=config))

    async def score(state, target):
        passed = job.passes_checks(state.metadata, state.metadata["reply"])
        if passed and judge:
            return await judge(state, target)
        return Score(value=CORRECT if passed else INCORRECT)

    return score


async def main() -> None:
    samples = [
        Sample(case["input"], id=case["id"], target=job.RUBRIC or "", metadata=case)
        for case in job.CASES
    ]
    async with job.agent_session() as session:
        task = Task(samples, solver=agent(session), scorer=checks(), epochs=job.REPEATS)
        (log,) = await eval_async(
            task, model="none", max_samples=job.CONCURRENCY, log_realtime=False
        )
    share = log.results.scores[0].metrics["accuracy"].value
    print(round(share * log.results.completed_samples), "passed")


init_display_type("none")
asyncio.run(main())
