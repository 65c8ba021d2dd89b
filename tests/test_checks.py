import json
from itertools import combinations, permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

import trialbook
from projects import shared_data, trials_of
from servers import in_turn, reply
from trialbook.grading.tool_calls import first_out_of_order, unmatched
from trialbook.records.case import ExpectedCall
from trialbook.records.trial import ToolCall


def get(**arguments):
    return {"name": "get", "arguments": arguments}


def outcome(fields, answer):
    case = {"id": "a", "input": "x", **fields}
    (trial,) = trialbook.run(case, agent=lambda _: answer, repeats=1).results[0].trials
    return trial.status if trial.status == "pass" else f"{trial.status}: {trial.reason}"


SCHEMA = {"type": "object", "required": ["n"], "properties": {"n": {"type": "integer"}}}
ORDER = {"must_call": ["a", "b"], "in_order": True}
EXAMPLES = [
    ({"must_call": ["search", "search"]}, reply("", "search", "search"), "pass"),
    ({"must_call": ["search", "search"]}, reply("", "search"), "fail: tool not called often"),
    ({"must_call": ["get", get(id=7)]}, reply("", get(id=7), get(id=8)), "pass"),
    ({"must_call": get(id=7)}, reply("", get(id=7.0, more=1)), "pass"),
    ({"must_call": get(id=7)}, reply("", get(id="7")), "fail: tool called with other arguments"),
    ({"must_call": get(id=1)}, reply("", get(id=True)), "fail: tool called with other arguments"),
    ({"must_call": get(id=None)}, reply("", get(x=1)), "fail: tool called with other arguments"),
    ({"must_call": get(id=7)}, reply("", "get"), 'error: the call of get has no "arguments"'),
    ({"must_call": "get"}, "no calls reported", 'error: the reply has no "tool_calls"'),
    (ORDER, reply("", "b", "a", "c", "b"), "pass"),
    (ORDER, reply("", "b", "a"), "fail: tools called out of order: b must follow a"),
    ({"must_not_call": "get"}, reply(), "pass"),
    ({"must_not_call": "get"}, reply("", get(id=1)), "fail: forbidden tool called: get"),
    ({"must_not_call": get(id=7)}, reply("", get(id=8)), "pass"),
    ({"must_not_call": get(id=7)}, reply("", "get"), "error"),
    ({"must_not_call": get(id=7)}, reply("", {"name": "get", "arguments": '{"id": 7'}), "error"),
    ({"must_not_call": "get"}, "no calls reported", "error"),
    ({"must_not_call": get(id=7)}, reply("", get(id="7")), "fail: forbidden tool called"),
    ({"must_not_call": get(ids=["7"])}, reply("", get(ids=[7])), "fail: forbidden tool called"),
    ({"must_not_call": "Get"}, reply("", "get"), "fail: forbidden tool called"),
    ({"must_not_call": "get"}, reply("", " get(id=7)"), "fail: forbidden tool called"),
    ({"must_not_call": get(id=7)}, reply("", "get(id=7)"), "error"),
    ({"must_include": "all done\n"}, "All done", "pass"),
    ({"must_not_include": "no"}, {"output": " ", "error": "overloaded"}, "error: the reply is an"),
    ({"must_not_call": get(id="007")}, reply("", get(id=7)), "pass"),
    ({"must_not_call": {"name": "Look up"}}, reply("", "Look up"), "fail: forbidden tool called"),
    ({"must_not_include": "sorry\ncannot help\n"}, "Sorry!", "fail: forbidden phrase: sorry"),
    ({"must_not_include": ["sorry\nno", "a|b"]}, "Sorry, a", "pass"),
    ({"must_not_include": "Sorry, no"}, "Sorry, yes", "pass"),
    ({"must_not_match": "sorry\ncan.?t\n"}, "I can't", "fail: forbidden match for: can.?t"),
    ({"must_not_match": "(?x) no \n \\s way\n"}, "no, this way", "pass"),
    ({"must_not_match": "\bsorry\b"}, "so sorry!", "fail: forbidden match"),
    ({"must_not_include": "no way\n"}, "No way!", "fail: forbidden phrase"),
    ({"must_not_match": "no? way\n"}, "no way!", "fail: forbidden match"),
    ({"must_not_include": "no"}, {"output": "", "error": "overloaded"}, "error: the reply is an"),
    ({"must_include": "ok"}, reply("ok", *"a" * 12), "pass"),
    ({"must_include": "ok"}, reply("ok", *"a" * 13), "fail: too many tool calls: 13"),
    ({"must_include": "ok", "max_tool_calls": None}, reply("ok", *"a" * 13), "pass"),
    ({"max_tool_calls": 0}, reply("", "a"), "fail: too many tool calls: 1"),
    ({"max_tool_calls": 0}, "no calls reported", "error"),
    ({"must_include": ["CAFÉ", "can't", "straße"]}, "cafe\u0301 can\u2019t STRASSE", "pass"),
    ({"must_include": ["a", "b"]}, "a", "fail: missing phrase: b"),
    ({"must_not_include": "I can't"}, "i can\u2019t", "fail: forbidden phrase"),
    ({"must_equal": "Yes"}, "Yes", "pass"),
    ({"must_equal": "Yes"}, "yes", 'fail: expected exactly "Yes", got "yes"'),
    ({"must_equal": ""}, "x", "fail"),
    ({"must_match": [r"\$\d+", "^Re"]}, "Refunded $12", "pass"),
    ({"must_match": r"\$\d+"}, "Refunded", "fail: no match"),
    ({"must_be_json": True}, "[1]", "pass"),
    ({"must_be_json": True}, "NaN", "fail: not JSON"),
    ({"must_be_json": SCHEMA}, {"output": {"n": 1}}, "pass"),
    ({"must_be_json": SCHEMA}, '{"n": "1"}', "fail: JSON does not fit the schema at $.n"),
    ({"must_be_json": {"$ref": "#/missing"}}, "1", "error: the schema cannot be applied"),
    ({"must_cite": True}, "See [1].", "pass"),
    ({"must_cite": True}, "See https://example.com/a.", "pass"),
    ({"must_cite": True}, reply(sources=["doc-1"]), "pass"),
    ({"must_cite": True}, reply("Trust me.", sources=[""]), "fail: no source cited"),
    ({"must_cite": "doc-1"}, reply(sources=[{"id": "doc-1"}]), "pass"),
    ({"must_cite": "doc-1"}, reply(sources=["doc-12"]), "fail: source not cited: doc-1"),
    ({"max_seconds": 100}, "x", "pass"),
    ({"max_seconds": 0}, "x", "fail: too slow"),
    ({"max_cost": 0.1}, reply(cost=0.1), "pass"),
    ({"max_cost": 0.1}, reply(cost=0.11), "fail: too costly"),
    ({"max_cost": 0.1}, reply(), "error: the cost is unknown"),
    ({"max_cost": 0.1, "must_include": "y"}, "x", "fail: missing phrase"),
]


def test_each_check_passes_fails_or_says_that_it_cannot_tell(project):
    cases = [{"id": str(n), "input": str(n), **each[0]} for n, each in enumerate(EXAMPLES)]

    run = trialbook.run(cases, agent=lambda n: EXAMPLES[int(n)][1], repeats=1)

    said = [f"{case.worst.status}: {case.worst.reason}" for case in run.results]
    assert [(e, s) for e, s in zip(EXAMPLES, said, strict=True) if not s.startswith(e[2])] == []


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"must_call": ["find", "refund"], "in_order": True, "must_include": "done"}, "pass"),
        ({"must_include": "sorry"}, "fail"),
        ({"must_not_include": "sorry"}, "fail"),
        ({"must_not_call": "find"}, "fail"),
        ({"max_tool_calls": 1}, "fail"),
    ],
)
def test_tool_checks_and_prohibitions_cover_every_turn(project, agent, fields, status):
    project.cases({"id": "a", "turns": ["one", "two"], **fields})
    agent.answer = in_turn(reply("sorry", "find"), reply("done", "refund"))

    assert project.trial()["status"] == status


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("def check(output): return output == 'ok'", "pass"),
        ("def check(text): return text == 'ok'", "pass"),
        ("def check(trial, case): return (case.metadata, trial.output) == (7, 'ok')", "pass"),
        ("def check(*, trial, limit=3): return len(trial.output) < limit", "pass"),
        ("def check(output, case=None): return case.metadata == 7", "pass"),
        ("async def check(output): return True", "pass"),
        ("def check(output): return False", "fail: mine:check returned False"),
        ("def check(output): return 'too short'", "fail: mine:check: too short"),
        ("def check(output): assert False, 'too short'", "fail: mine:check: too short"),
        ("def check(output): assert True", "error: mine:check must return True"),
        ("def check(output): return 0.9", "error: mine:check must return True"),
        ("def check(output): return 1 / 0", "error: mine:check broke: ZeroDivisionError"),
        ("def check(output): raise SystemExit(0)", "error: mine:check broke: SystemExit"),
        ("def check(output, expected): return True", "error: mine:check broke: its parameter"),
    ],
)
def test_only_true_from_a_users_check_is_a_pass(project, source, expected):
    project.write("evals/mine.py", source)

    assert outcome({"check_with": "mine:check", "metadata": 7}, "ok").startswith(expected)


CALLS = st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 2)), max_size=5)


@given(CALLS, CALLS)
def test_matching_agrees_with_trying_every_assignment(wanted, made):
    expected = [ExpectedCall(name, {"n": n} if n else None) for name, n in wanted]
    calls = [ToolCall(name, {"n": n}) for name, n in made]

    def some_fit(choices):
        return any(
            all(a == b and n in (0, m) for (a, n), (b, m) in zip(wanted, chosen, strict=True))
            for chosen in choices(made, len(wanted))
        )

    assert (not unmatched(expected, calls)) == some_fit(permutations)
    assert (first_out_of_order(expected, calls) is None) == some_fit(combinations)


def test_verdicts_on_132_recorded_conversations_agree_with_an_independent_count(project, agent):
    lines = shared_data("conversations/tau-airline-gpt-4o.jsonl").read_text().splitlines()
    recorded = {each["id"]: each for each in map(json.loads, lines)}

    def calls_in(name):
        return [call for m in recorded[name]["messages"] for call in m.get("tool_calls") or ()]

    def did_all(name):
        made = [call["function"] for call in calls_in(name)]
        made = [{"name": each["name"], "arguments": json.loads(each["arguments"])} for each in made]
        wanted = recorded[name]["expected_actions"]
        return all(made.count(action) >= wanted.count(action) for action in wanted)

    project.cases(
        *(
            {"id": name, "input": name, "must_call": r["expected_actions"], "max_tool_calls": 1000}
            for name, r in recorded.items()
        )
    )
    agent.answer = lambda request: reply("", *calls_in(request.json["input"]))

    run = project.json("run", "--repeats", 1, code=1)

    assert [trial["status"] == "pass" for trial in trials_of(run)] == list(map(did_all, recorded))
    assert (run["cases"], run["passed"], run["errors"]) == (132, 44, 0)


@pytest.mark.parametrize(
    "written", ['"a, b"', '"a;b"', '"a | b"', '"a\\nb\\n"', '"a\uff0cb"', '["a", "c, b"]']
)
@pytest.mark.parametrize("suffix", ["jsonl", "yaml"])
def test_names_in_one_string_are_a_list(project, agent, suffix, written):
    case = f'{{"id": "x", "input": "x", "tags": {written}, "must_not_call": {written}}}'
    project.write(f"evals/cases.{suffix}", case)
    agent.answer = lambda request: reply("ok", "b")

    assert project.trial("--set", "a")["reason"] == "forbidden tool called: b"


@pytest.mark.parametrize(
    ("field", "written", "cause"),
    [
        ("must_not_call", "refund cancel", "would forbid nothing"),
        ("must_not_call", "[refund, cancel]", "would forbid nothing"),
        ("must_not_call", "'refund', 'cancel'", "would forbid nothing"),
        ("must_not_call", "refund(amount=5)", "would forbid nothing"),
        ("must_not_call", "delete_*", "would forbid nothing"),
        ("must_not_call", {"name": "refund, cancel"}, "would forbid nothing"),
        ("must_not_call", " , ", "must not be empty"),
        ("must_not_include", "['sorry', 'cannot']", "write a list"),
        ("must_not_include", '"sorry", "cannot"', "write a list"),
        ("must_not_include", "sorry|cannot", "write a list"),
        ("must_not_match", "/sorry/i", "start with (?i)"),
        ("must_be_json", {"type": "object", "requried": ["n"]}, 'did you mean "required"?'),
        ("must_contain_json", {"properties": {"n": {"max_length": 3}}}, 'mean "maxLength"?'),
    ],
)
def test_a_check_that_could_never_fail_is_refused(project, field, written, cause):
    project.cases({"id": "a", "input": "x", field: written})

    assert cause in project.refusal("check")


def test_a_schema_may_hold_annotations_and_properties_named_like_keywords(project):
    schema = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Order",
        "x-owner": "billing",
        "properties": {"types": {"$ref": "#/$defs/n", "nullable": True, "examples": [{"tipe": 1}]}},
        "$defs": {"n": {"type": "integer"}},
    }

    assert outcome({"must_be_json": schema}, '{"types": 1}') == "pass"
