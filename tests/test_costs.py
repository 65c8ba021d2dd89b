import pytest

import trialbook
from projects import numbered
from servers import reply

PRICES = "[prices.mine]\ninput = 1\noutput = 5\ncache_read = 0.1\n"
ONE_BY_ONE = ("--repeats", 1, "--concurrency", 1)


@pytest.mark.parametrize(
    ("judge", "dollars"), [("claude-haiku-4-5-20251001", 1.80), ("claude-opus-5", 9.00)]
)
def test_a_thousand_judge_calls_cost_what_the_provider_lists(project, provider, judge, dollars):
    cases = numbered(100, rubric=[f"Criterion {n}" for n in range(10)])

    run = trialbook.run(cases, agent=lambda q: "ok", repeats=1, judge_cheap=f"anthropic:{judge}")

    assert len(provider.requests) == 1000
    assert (run.judge.input_tokens, run.judge.output_tokens) == (1_200_000, 120_000)
    assert run.judge_cost == pytest.approx(dollars)


@pytest.mark.parametrize("name", ["mine", "claude-haiku-4-5"])
@pytest.mark.parametrize(
    "usage",
    [
        {"input_tokens": 100, "cache_read_input_tokens": 1000, "output_tokens": 0},
        {
            "prompt_tokens": 1100,
            "prompt_tokens_details": {"cached_tokens": 1000},
            "completion_tokens": 0,
        },
    ],
)
def test_cached_tokens_are_counted_once_in_either_style(project, agent, name, usage):
    project.cases(*numbered(1))
    project.settings(PRICES)
    agent.answer = lambda request: reply(model=name, usage=usage)

    trial = project.trial()

    assert (trial["input_tokens"], trial["cost"]) == (1100, pytest.approx(0.0002))


def test_an_unknown_price_is_null_and_cannot_be_capped(project, agent, provider):
    project.cases(*numbered(1, rubric="x"))
    judge = ("--judge-cheap", "openai:mine")
    assert "--max-cost needs a price for openai:mine" in project.refusal(
        "run", *judge, "--max-cost", 1
    )
    assert not agent.requests

    assert project.json("run", *judge)["judge_cost"] is None
    project.settings(PRICES)
    report = project.cli("run", *judge, "--max-cost", 1, code=0).stdout
    assert "the agent's cost is unknown, so --max-cost could not count it" in report


def test_max_cost_stops_the_run_and_resume_keeps_it_until_raised(project, agent):
    project.cases(*numbered(10))
    agent.answer = lambda request: reply(cost=0.1)

    run = project.json("run", *ONE_BY_ONE, "--max-cost", 0.3, code=3)

    assert (run["passed"], run["pending"], run["agent_cost"]) == (3, 7, 0.3)
    assert "the budget of $0.3 is spent" in run["stopped"]
    assert project.json("resume", code=3)["passed"] == 3
    assert project.json("resume", "--max-cost", 0.5, code=3)["passed"] == 5
    assert project.json("resume", "--max-cost", 1, code=0)["passed"] == 10
    assert len(agent.requests) == 10


def test_max_cost_counts_the_judge_and_overshoots_only_by_calls_in_flight(project, agent, provider):
    project.cases(*numbered(50, rubric="x"))

    run = project.json("run", "--repeats", 1, "--max-cost", 0.018, code=3)

    assert 10 <= len(provider.requests) < 10 + 4
    assert run["judge_cost"] == pytest.approx(0.0018 * len(provider.requests))
    assert len(agent.requests) < 25
