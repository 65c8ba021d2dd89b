from collections import Counter
from random import Random
from threading import Lock

import pytest

from mock_judges import (
    choice,
    example,
    examples,
    judge_with,
    passes_good,
    run_answers,
    write_labels,
)
from servers import verdict
from trialbook.grading.treatments import EMPTY_ANSWER, family_of

SECOND = "--second-judge", "openai:gpt-5"


def answers(author, count=14):
    return [f"{'good' if n % 2 else 'poor'} answer to q{n} by {author}" for n in range(count)]


def fair(asked):
    if "first" in asked:
        return asked["first"] < asked["second"]
    return passes_good(asked) and f" {asked['task']} " in asked["answer"]


def as_judge(decide, noise=0.0):
    """Flips some verdicts, by a draw that depends on how often the question has been asked."""
    times, lock = Counter(), Lock()

    def judge(asked):
        with lock:
            times[question := str(asked)] += 1
            flips = Random(f"{question} {times[question]}").random() < noise
        decision = decide(asked) != flips
        return choice(decision) if "first" in asked else decision

    return judge


@pytest.fixture
def two_runs(project, agent, provider):
    judge_with(provider, fair)
    for author in ("gpt-5", "claude-sonnet-5"):
        run_answers(project, agent, answers(author), "--model", author)


BIASED = {
    "length": lambda it: fair(it) or len(it.get("answer", "")) > 300,
    "position": lambda it: "first" in it or fair(it),
    "self-preference": lambda it: (
        it["model"].startswith("claude") and f"{it['task']} by claude" in it.get("answer", "")
    ) or (fair(it) and not (it["model"].startswith("claude") and "by gpt" in it.get("answer", ""))),
    "vague-rubric": lambda it: fair(it) if "first" in it else "poor" not in it["answer"],
}  # fmt: skip


@pytest.mark.parametrize("bias", BIASED)
def test_each_probe_finds_its_own_bias_and_no_other(project, provider, two_runs, bias):
    judge_with(provider, as_judge(BIASED[bias], noise=0.05))
    assert project.json("judge", "probe", *SECOND, code=1)["biased"] == [bias]


def test_a_fair_but_noisy_judge_is_cleared_and_its_noise_reported(project, provider, two_runs):
    judge_with(provider, as_judge(fair, noise=0.1))
    probes = project.json("judge", "probe", *SECOND, code=0)["probes"]
    assert [each["finding"] for each in probes] == ["not detected"] * 4
    assert sum(each["control_flips"] for each in probes) > 0


def test_a_judge_that_is_lenient_to_all_is_not_called_self_preferring(project, provider, two_runs):
    judge_with(provider, lambda it: it["model"].startswith("claude") or fair(it))
    (probe,) = project.json("judge", "probe", *SECOND, "--only", "self-preference")["probes"]
    assert (probe["finding"], probe["counts"]["own_disputed"]) == ("not detected", 7)


def test_the_criteria_that_let_decoys_through_are_named(project, agent, provider):
    judge_with(provider, lambda it: it["criterion"] == "Is helpful." or "40" in it["answer"])
    run_answers(project, agent, ["It is $40."] * 6, rubric=["Is helpful.", "States $40."])
    text = project.cli("judge", "probe", "--only", "vague-rubric", code=1).stdout
    assert "let 6 decoys through: Is helpful." in text and "States $40." not in text


@pytest.mark.parametrize(("references", "decoy"), [("ab", "Paid $2."), ("aa", EMPTY_ANSWER)])
def test_another_cases_answer_is_a_decoy_only_if_it_was_held_to_something_else(
    project, provider, references, decoy
):
    labels = [example(n, f"Paid ${n}.", "pass", expected=x) for n, x in enumerate(references, 1)]
    seen = set()
    judge_with(provider, lambda it: seen.add((it["task"], it["answer"])) or True)
    project.cli("judge", "probe", "--labels", write_labels(project, labels))
    assert {answer for task, answer in seen if task == "question 1"} == {"Paid $1.", decoy}


def test_a_criterion_that_has_been_replaced_is_not_probed(project, agent, provider):
    for rubric in ("Is helpful.", "States $40."):
        run_answers(project, agent, ["It is $40."], rubric=rubric)
    (probe,) = project.json("judge", "probe", "--only", "vague-rubric")["probes"]
    assert probe["criteria"] == {"States $40.": 1}


def test_it_says_what_it_will_cost_first_and_changes_no_result(project, provider, two_runs):
    before = project.json("show")
    judge_with(provider, as_judge(fair))
    estimate = project.json("judge", "probe", "--only", "length", "--dry-run")["estimate"]
    assert estimate["questions"] == 28 and 0 < estimate["least_cost"] < estimate["most_cost"]
    assert not provider.requests
    assert (
        "28 questions will cost about $" in project.cli("judge", "probe", "--only", "length").stderr
    )
    assert len(provider.requests) == 56  # Each fail goes up the ladder, and none is from the cache.
    assert project.json("show") == before


def test_too_few_items_or_a_failing_judge_clear_nobody(project, provider, two_runs):
    judge_with(provider, as_judge(fair))
    assert "at least 5" in project.cli("judge", "probe", "--items", 3, code=3).stdout
    judge_with(provider, lambda asked: "no verdict from me")
    result = project.cli("judge", "probe", "--only", "length", "--items", 6, code=3)
    assert "no verdict on 6 of 6" in result.stdout


def test_an_unsure_choice_goes_to_the_strict_judge_and_to_neither_side(project, provider, two_runs):
    judge_with(provider, lambda it: choice("haiku" in it["model"] or fair(it), "low"))
    (probe,) = project.json("judge", "probe", "--only", "position", "--items", 6, code=0)["probes"]
    assert probe["pairs"]["consistent"] == 6


def test_labels_can_take_the_place_of_runs(project, provider):
    path = write_labels(project, examples((6, "poor", "fail")))
    judge_with(provider, lambda it: verdict("pass" if len(it["answer"]) > 300 else "fail"))
    result = project.json("judge", "probe", "--labels", path, code=1)
    assert [each["finding"] for each in result["probes"]] == ["biased", *["not run"] * 3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--only", "lenght"), 'did you mean "length"'),
        (("--only", "self-preference"), "--second-judge"),
        (("--only", "self-preference", *SECOND), "run --model"),
        (("--only", "position"), "two runs"),
        (("--second-judge", "openai:anthropic/claude-sonnet-5"), "family claude"),
        (("--second-judge", "gpt-5"), 'the judge: write "gpt-5" as'),
        (("--items", 0), "from 1 to"),
    ],
)
def test_a_probe_that_cannot_run_says_why(project, agent, provider, options, message):
    run_answers(project, agent, ["good"])
    provider.requests.clear()
    assert message in project.cli("judge", "probe", *options, code=2).stderr
    assert not provider.requests


@pytest.mark.parametrize(
    ("model", "family"),
    [
        ("us.anthropic.claude-opus-5-v1:0", "claude"),
        ("openai:o3-mini", "gpt"),
        ("openai:meta-llama/Meta-Llama-3.1-8B", "llama"),
        ("openai:qwen2.5:7b", "qwen"),
    ],
)
def test_a_family_is_told_by_the_model_and_not_by_its_api(model, family):
    assert family_of(model) == family
