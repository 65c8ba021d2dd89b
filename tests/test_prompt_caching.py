import itertools

import pytest

from servers import completion, model, prompt_text, reply, verdict

LONG = "def refund(order): ...\n" * 1000
CRITERIA = ["It is tested.", "It is typed.", "It is short."]


@pytest.fixture
def answers_at_length(agent):
    replies = itertools.count()
    agent.answer = lambda request: reply(f"{next(replies)} {LONG}")


def marked_start(request, mark="cache_control"):
    """The text up to the last part that is marked for the cache."""
    parts = request.json["messages"][-1]["content"]
    ends = [] if isinstance(parts, str) else [n for n, part in enumerate(parts, 1) if mark in part]
    return "".join(part["text"] for part in parts[: ends[-1]]) if ends else None


@pytest.mark.parametrize(
    ("judge", "mark"),
    [
        ("anthropic:claude-haiku-4-5", "cache_control"),
        ("openai:gpt-6-luna", "prompt_cache_breakpoint"),
    ],
)
def test_criteria_on_one_long_answer_share_a_start(
    project, provider, answers_at_length, judge, mark
):
    project.cases({"id": "c", "input": "Write it", "rubric": CRITERIA})

    project.trial("--judge-cheap", judge)

    (start,) = {marked_start(request, mark) for request in provider.requests}
    assert LONG in start
    for request, criterion in zip(provider.requests, CRITERIA, strict=True):
        assert criterion in prompt_text(request.json).removeprefix(start)


def test_repeats_share_a_long_task(project, provider, answers_at_length):
    project.cases({"id": "c", "input": "The handbook says. " * 1000, "rubric": "It is right."})

    project.cli("run", code=0)

    (start,) = {marked_start(request) for request in provider.requests}
    assert "handbook" in start
    assert "refund" not in start


def test_nothing_is_cached_that_will_not_be_read_again(project, provider, answers_at_length):
    project.cases({"id": "c", "input": "Write it", "rubric": CRITERIA})
    provider.answer = model(lambda body: verdict("fail" if "typed" in str(body) else "pass"))

    project.trial()

    assert [bool(marked_start(request)) for request in provider.requests] == [True] * 3 + [False]


@pytest.mark.parametrize("judge", ["openai:llama3", "openai:gpt-5.5", "openai:gpt-35-turbo"])
def test_a_model_that_caches_by_itself_gets_plain_text(project, provider, answers_at_length, judge):
    project.cases({"id": "c", "input": "Write it", "rubric": CRITERIA})

    project.trial("--judge-cheap", judge)

    assert not any(b"cache" in request.body for request in provider.requests)


def test_cached_tokens_cost_their_own_rates(project, agent, provider):
    project.cases({"id": "c", "input": "Write it", "rubric": "It is right."})
    usage = {
        "input_tokens": 100,
        "cache_creation_input_tokens": 4000,
        "cache_read_input_tokens": 10_000,
        "output_tokens": 0,
    }
    provider.answer = lambda r: completion(r.path, r.json, verdict()) | {"usage": usage}

    cost = project.json("run", "--repeats", 1)["judge_cost"]

    assert cost == pytest.approx((100 + 4000 * 1.25 + 10_000 * 0.1) / 1e6)
