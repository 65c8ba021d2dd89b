import json

import pytest
from pytest import approx

from mock_judges import (
    CHEAP,
    choice,
    example,
    examples,
    judge_with,
    passes_good,
    run_answers,
    write_labels,
)
from projects import shared_data
from servers import Response, verdict
from trialbook.api.trust import calibration
from trialbook.stats.rates import wilson

WORKED = examples((23, "good", "pass"), (4, "bad", "fail"), (2, "good", "fail"), (1, "bad", "pass"))


@pytest.fixture
def calibrate(project, provider):
    def run(labels, decide=passes_good, *options, code=None):
        write_labels(project, labels)
        judge_with(provider, decide)
        return project.json("judge", "calibrate", *options, code=code)

    return run


def test_the_worked_example_gives_every_figure(project, calibrate):
    result = calibrate(WORKED, code=0)
    assert (result["labels"], result["agreed"], result["agreement"]) == (30, 27, 0.9)
    assert result["interval"] == approx([0.7438, 0.9654], abs=1e-4)
    assert (result["always_pass"], result["kappa"]) == approx((0.8, 0.6667), abs=1e-4)
    assert (result["false_pass"], result["false_fail"]) == (2, 1)
    assert result["false_pass_interval"] == approx([0.0968, 0.7], abs=1e-4)
    assert result["false_fail_interval"] == approx([0.0074, 0.2024], abs=1e-4)
    assert (result["trusted"], result["bar"]) == (True, "not yet shown")
    text = project.cli("judge", "calibrate").stdout
    assert "90% is not yet proved" in text and "3 of 30 differ: Is right." in text
    assert "2, 33.3% (9.7-70.0%)" in text and "false fail  l29" in text


@pytest.mark.parametrize(
    ("labels", "doubt"),
    [
        (examples((10, "good", "pass"), (9, "bad", "fail")), "at least 20"),
        (examples((20, "bad", "fail")), "both outcomes"),
        (examples((9, "good", "pass"), (8, "bad", "fail"), (3, "bad", "pass")), "below 90%"),
        (examples((19, "good", "pass"), (1, "good", "fail")), "always passing"),
    ],
)
def test_each_condition_alone_withholds_trust(calibrate, labels, doubt):
    result = calibrate(labels, code=1)
    (only,) = result["doubts"]
    assert doubt in only and not result["trusted"]


def test_false_passes_are_shown_before_false_fails(project, calibrate):
    calibrate(examples((6, "bad", "pass"), (1, "good", "fail")))
    assert "false pass  l6" in project.cli("judge", "calibrate").stdout


def test_thirty_five_of_thirty_five_prove_the_bar(calibrate):
    assert calibrate(examples((30, "good", "pass"), (4, "bad", "fail")))["bar"] == "not yet shown"
    assert calibrate(examples((30, "good", "pass"), (5, "bad", "fail")))["bar"] == "met"


def test_the_ladder_and_each_rung_are_measured_apart(calibrate):
    def decide(asked):
        by_cheap = {"sure": verdict(), "unsure": verdict("pass", "low"), "harsh": verdict("fail")}
        return by_cheap[asked["answer"]] if asked["model"] == CHEAP else asked["answer"] != "sure"

    result = calibrate(
        examples((1, "sure", "fail"), (2, "unsure", "pass"), (4, "harsh", "pass")), decide
    )
    agreed = [each["agreed"] for each in (result, *result["rungs"].values())]
    assert agreed == [6, 0, 7]


def test_a_judge_error_counts_against_agreement_and_is_asked_again_next_time(calibrate):
    labels = examples((2, "good", "pass"), (2, "bad", "fail"))
    result = calibrate(labels, lambda asked: passes_good(asked) or "I would say no")
    assert [result[key] for key in ("agreed", "errors", "false_pass", "false_fail")] == [2, 2, 0, 0]
    assert calibrate(labels)["agreed"] == 4


def test_an_outage_is_no_decision_and_the_earlier_calibration_stands(project, provider, calibrate):
    calibrate(WORKED, code=0)
    labels = WORKED + [example(n, "good again", "pass") for n in range(30, 32)]
    down = Response({"error": {"type": "not_found_error", "message": "back soon"}}, 404)

    result = calibrate(labels, lambda asked: down, code=3)

    assert (result["agreed"], result["errors"], result["trusted"]) == (27, 2, False)
    assert "no answer on 2 of 32 labels (HTTP 404" in project.cli("judge", "calibrate").stdout
    assert calibration().trusted
    # No answer could have saved this judge.
    calibrate([*labels, example(32, "bad", "pass")], lambda it: "again" in it["answer"] and down)
    assert (calibration().labels, calibration().trusted) == (33, False)


def test_an_answer_that_every_review_samples_again_is_one_label(calibrate):
    weeks = [example(0, "good", "pass", id=f"week{n}", case_id="a", weight=2) for n in range(40)]
    result = calibrate([*weeks, example(1, "good", "fail", weight=20)], code=1)
    assert (result["labels"], result["agreement"]) == (2, 0.8)


def test_a_pair_is_paid_for_once(provider, calibrate):
    pairs = [{"input": "q", "output_a": "x", "output_b": "y", "human": "a"}]
    first = calibrate(pairs, lambda asked: choice(asked["first"] == "x"))
    assert len(provider.requests) == 2 and first["pairs"]["consistent"] == 1
    assert calibrate(pairs)["pairs"] == first["pairs"] and not provider.requests


def test_weights_carry_into_the_rates_and_widen_the_interval(calibrate):
    passes = [example(n, "good", "fail" if n < 2 else "pass", weight=5) for n in range(10)]
    result = calibrate(passes + [example(n, "bad", "fail") for n in range(10, 20)], code=1)
    assert (result["agreed"], result["false_pass"]) == (18, 2)
    assert (result["agreement"], result["false_pass_rate"]) == approx((50 / 60, 0.5))
    assert result["interval"] == approx(wilson(50 / 60, 60**2 / 260))  # Of 14 labels, not 20.


def test_a_spent_quota_stops_it_and_nothing_is_paid_for_twice(project, provider, calibrate):
    write_labels(project, WORKED)
    spent = Response({"error": {"type": "billing_error", "message": "no credit"}}, 402)
    judge_with(provider, lambda asked: spent if asked["task"] == "question 9" else True)
    assert "quota" in project.cli("judge", "calibrate", "--concurrency", 1, code=3).stderr
    assert calibration() is None
    calibrate(WORKED)
    assert len(provider.requests) == 2 * (30 - 9)
    assert calibrate(WORKED)["cost"] == 0 and not provider.requests


def test_max_cost_stops_it(project, provider):
    write_labels(project, WORKED)
    options = "--max-cost", 0.02, "--concurrency", 1
    assert "budget" in project.cli("judge", "calibrate", *options, code=3).stderr
    assert len(provider.requests) == 4  # $0.0018 and $0.009 a label.


def test_a_report_says_whether_this_very_judge_is_calibrated(project, agent, calibrate):
    assert run_answers(project, agent, ["good"])["judge"]["calibration"] is None
    assert "this judge is not calibrated" in project.cli("show").stdout
    calibrate(WORKED)
    assert "agreed with people on 90.0% (74.4-96.5%) of 30 labels" in project.cli("show").stdout
    other = "--judge-cheap", "openai:gpt-5-mini"
    assert "this judge is not calibrated" in project.cli("grade", *other).stdout
    calibrate(WORKED[:3], passes_good, *other)
    assert "this judge is NOT TRUSTED" in project.cli("show").stdout
    assert calibration().labels == 3


@pytest.mark.parametrize(
    ("labelled", "rubric", "asked"),
    [
        (["Is good."], ["States the amount."], ["States the amount."]),
        ([None], ["A.", "B."], ["A.; and B."]),
        (["Is good."], ["Names it.", "Dates it."], ["Names it.; and Dates it."]),
        (["Is kind.", "Is good."], ["Has a sum.", "Is kind."], ["Is kind.", "Has a sum."]),
        (["It gives a sum."], ["Is kind.", "It gives a whole sum."], ["It gives a whole sum."]),
        (
            ["It has a sum", "Is kind"],
            ["Is very kind", "It has one"],
            ["It has one", "Is very kind"],
        ),
        (["Is kind.", "Is good."], ["Is kind."], ["Is kind."]),
    ],
)
def test_a_label_follows_its_cases_rubric(project, calibrate, labelled, rubric, asked):
    project.cases({"id": "refund", "input": "q", "rubric": rubric, "expected": "today's"})
    labels = [
        example(n, "x", "fail", input="q", case_id="refund", criterion=criterion, expected="old")
        for n, criterion in enumerate(labelled)
    ]
    result = calibrate(labels, lambda asked: asked["reference"] == "today's")
    assert [group["criterion"] for group in result["criteria"]] == asked
    assert result["labels"] == len(asked)


def test_a_label_whose_case_is_gone_keeps_its_criterion(project, calibrate):
    project.cases({"id": "other", "input": "q", "rubric": "Other."})
    result = calibrate([example(0, "good", "fail", case_id="gone")])
    assert result["criteria"][0]["criterion"] == "Is right." and "gone" in result["notes"][0]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("labels.csv", "\ufeffWeek 12\r\n\r\nInput;Output;Criterion;Human;Who\r\n"
                       "q;good;c; YES ;me\r\n;;;;\r\nq;;c;Failed;me\r\nq;good!;c;0;\r\n"),
        ("labels.tsv", "input\toutput\tcriterion\thuman\n"
                       "q\tgood\tc\tTRUE\nq\t\tc\tn\nq\tgood!\tc\tFAIL"),
        ("labels.yaml", "- {input: q, output: good, criterion: c, human: 1}\n"
                        "- {input: q, output: '', criterion: c, human: no}\n"
                        "- {input: q, output: good!, criterion: c, human: False}\n"),
        ("labels.jsonl", "\n\n".join(
            json.dumps({"Input": "q", "output": output, "criterion": "c", "human": human})
            for output, human in (("good", True), ("", 0), ("good!", "Fail")))),
    ],
)  # fmt: skip
def test_labels_are_read_as_people_type_them(project, provider, name, content):
    project.write(f"evals/{name}", content)
    judge_with(provider, passes_good)
    result = project.json("judge", "calibrate")
    assert (result["labels"], result["agreed"], result["false_pass"]) == (3, 2, 1)


def test_a_line_that_is_there_twice_counts_once(calibrate):
    assert calibrate(WORKED[:3] * 2)["labels"] == 3
    unnamed = [each | {"id": None} for each in WORKED[22:24]]
    assert calibrate(unnamed * 10, code=1)["labels"] == 2


def test_a_folded_criterion_is_not_taken_for_a_changed_one(project, calibrate):
    project.write("evals/cases.yaml", "- id: a\n  input: q\n  rubric: >\n    Is\n    right.\n")
    result = calibrate([example(0, "good", "pass", case_id="a", criterion="Is right.\n")])
    assert (result["agreed"], result["notes"]) == (1, [])


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (example(0, "x", "fail", id="b"), '"b" says fail, but "l0" says pass of the same'),
        (example(1, "x", "maybe"), 'labels.jsonl:2: "human" must be pass or fail'),
        (example(1, "x", "a"), '"human" must be pass or fail'),
        (example(1, "x", None), '"human" must be pass or fail'),
        (example(1, None, "pass"), 'no "output"'),
        (example(1, "x", "pass", criterion=None), 'no "criterion"'),
        (example(1, "x", "pass", criterion=None, case_id="gone"), '"l1" has no "criterion"'),
        (example(1, "x", "pass", wieght=2), 'did you mean "weight"'),
        (example(1, "x", "pass", weight=0), "must be above 0"),
        ({"input": "q", "output_a": "x", "output_b": "y", "human": "pass"}, "must be a or b"),
    ],
)
def test_a_bad_label_is_named_before_any_call(project, provider, second, message):
    write_labels(project, [example(0, "x", "pass"), second])
    assert message in project.cli("judge", "calibrate", code=2).stderr
    assert not provider.requests


def test_no_labels_is_a_usage_error(project, provider):
    assert "trialbook review" in project.cli("judge", "calibrate", code=2).stderr
    assert "cannot be read" in project.cli("judge", "calibrate", "typo.csv", code=2).stderr


def test_secrets_and_control_characters_stay_out_of_the_report(project, calibrate):
    said = "dummy-anthropic-key \x1b[2J"
    calibrate([example(0, said, "fail")], lambda asked: verdict(reason=said))
    assert not {"dummy-anthropic-key", "\x1b[2J"} & set(
        project.cli("judge", "calibrate").stdout.split()
    )
    assert b"dummy-anthropic-key" not in (project.root / "evals/results.db").read_bytes()


def shared_rows(name):
    path = shared_data(f"judge/{name}.jsonl")
    return path, [json.loads(line) for line in path.read_text().split("\n") if line]


def test_devai_replayed_gives_its_figures(project, provider):
    path, rows = shared_rows("devai-openhands")
    said = {(row["input"], row["criterion"].strip()): row["judge"] == "pass" for row in rows}
    judge_with(provider, lambda asked: said[asked["task"], asked["criterion"]])
    result = project.json(
        "judge", "calibrate", path, "--judge-strict", f"anthropic:{CHEAP}", code=0
    )
    assert (result["agreed"], result["labels"], round(result["kappa"], 4)) == (330, 366, 0.7995)
    assert (result["false_pass"], result["false_fail"]) == (19, 17)


def test_llmbar_replayed_gives_its_figures(project, provider):
    path, rows = shared_rows("llmbar-natural-gpt-4")
    said = {(r["input"], r["output_a"], r["output_b"]): r["judge"] == "a" for r in rows}
    said |= {(r["input"], r["output_b"], r["output_a"]): r["judge_swapped"] == "b" for r in rows}
    judge_with(provider, lambda it: choice(said[it["task"], it["first"], it["second"]]))
    figures = {"pairs": 100, "right": 95, "right_swapped": 96, "consistent": 95, "errors": 0}
    result = project.json("judge", "calibrate", path)
    assert (result["pairs"], round(result["kappa"], 4)) == (figures, 0.8977)
    assert calibration() is None  # Pairs say nothing of how the judge grades a run.
    probed = project.json("judge", "probe", "--labels", path, "--only", "position")
    assert probed["probes"][0]["pairs"] == figures
