"""Alternatives, forbidden patterns, embedded JSON, lengths, edits, and checks that are missing."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import trialbook
from trialbook.grading.edits import within_edits
from trialbook.records.errors import UsageError

COLOUR = {"type": "object", "required": ["colour"]}


def trial_of(output, **fields):
    case = {"id": "a", **({} if "turns" in fields else {"input": "hi"}), **fields}
    answer = output if callable(output) else lambda _: output
    return trialbook.run([case], agent=answer, repeats=1).results[0].trials[0]


@pytest.mark.parametrize(
    ("fields", "passing", "failing", "reason"),
    [
        ({"must_include_any": ["Refund", "credit"]}, "a refund", "no", "Refund | credit"),
        ({"must_include_any": [["a", "b"], ["x", "y"]]}, "b x", "a b", "x | y"),
        ({"must_not_match": r"\d{4}"}, "123", "pin 1234", "forbidden match"),
        ({"must_contain_json": True}, 'See {x} and {"a": 1}.', "see [1]", "no JSON object"),
        ({"must_contain_json": True}, "{}", '{"a": {"b": 1}, "c', "no JSON object"),
        ({"must_contain_json": True}, '{"a": 1}', '{"a": NaN}', "not JSON"),
        ({"must_contain_json": True}, '{"a": 1}', '{"a":' * 100_000, "no JSON object"),
        ({"must_contain_json": COLOUR}, '{"a": 1} {"colour": 2}', '{"a": 1}', "'colour'"),
        ({"must_not_be_json": True}, "plain words", '{"a": 1}', "is JSON"),
        ({"min_words": 2, "max_words": 2}, " one\ntwo ", "one", "too few words: 1"),
        ({"max_words": 2}, "one two", "one two three", "too many words: 3"),
        ({"must_equal": "kitten", "max_edits": 2}, "sittin", "sitting", "at most 2 edits"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_check_passes_the_right_reply_and_explains_the_wrong_one(
    project, fields, passing, failing, reason
):
    assert trial_of(passing, **fields).status == "pass"
    failed = trial_of(failing, **fields)
    assert (failed.status, reason in failed.reason) == ("fail", True)


def test_a_forbidden_pattern_covers_every_turn(project):
    replies = iter(["pin 1234", "goodbye"])
    trial = trial_of(lambda _: next(replies), turns=["a", "b"], must_not_match=r"\d{4}")
    assert trial.status == "fail"


def test_a_case_with_a_missing_check_can_fail_but_never_pass(project):
    fields = {"must_include": "yes", "missing_checks": "javascript: f(output)"}
    undecided = trial_of("yes", **fields)
    assert (undecided.status, "javascript: f(output)" in undecided.reason) == ("error", True)
    assert trial_of("no", **fields).status == "fail"
    assert trial_of("yes", missing_checks="everything").status == "error"


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"must_include_any": []}, "checks nothing"),
        ({"min_words": 0}, "checks nothing"),
        ({"must_include_any": [["a"], []]}, "none of them empty"),
        ({"must_include_any": ["a", ["b"]]}, "list of such lists"),
        ({"must_include": "a", "max_edits": 1}, 'needs "must_equal"'),
        ({"min_words": 3, "max_words": 2}, "no reply could pass"),
    ],
)
def test_a_check_that_makes_no_sense_is_refused(project, fields, message):
    with pytest.raises(UsageError, match=message):
        trial_of("a", **fields)


@given(st.text("abé", max_size=9), st.text("abé", max_size=9), st.integers(0, 6))
def test_edits_are_counted_as_by_the_textbook_table(expected, text, most):
    row = list(range(len(text) + 1))
    for i, a in enumerate(expected, 1):
        above, row = row, [i]
        for j, b in enumerate(text, 1):
            row.append(min(above[j] + 1, row[-1] + 1, above[j - 1] + (a != b)))
    assert within_edits(expected, text, most) == (row[-1] <= most)
