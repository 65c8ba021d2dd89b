import csv
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

import trialbook
from servers import prompt_text, reply
from trialbook.records.errors import UsageError
from trialbook.suite.case_fields import read_case
from trialbook.suite.cases import load_cases
from trialbook.suite.csv_format import read_csv
from trialbook.suite.entries import as_data
from trialbook.suite.jsonl_format import read_jsonl
from trialbook.suite.yaml_format import read_yaml

JSONL = """\
{"id": "refund", "tags": ["smoke", "billing"], "input": "Café, twice", "must_call": ["a", "b"]}
{"id": "7", "input": "Open?", "must_include": ["12.50", "no"], "max_seconds": 2.5}
"""
YAML_LIST = """\
- id: refund
  tags: [smoke, billing]
  input: Café, twice
  must_call: [a, b]
- id: 7
  input: Open?  # 1 of 2
  must_include: [12.50, no]
  max_seconds: 2.5
"""
CSV = """\
id,tags,input,must_call,must_include,max_seconds
refund,"smoke, billing","Café, twice",a|b,,
7,,Open?,,"12.50
no",2.5
"""
SPREADSHEET = """\
Support cases;;;;;;

ID;Tags;Input;Must Call;Must Include 1;Must Include 2;maxSeconds
refund;smoke, billing;Café, twice;"[""a"", ""b""]";;;
;;;;;;
ID;Tags;Input;Must Call;Must Include 1;Must Include 2;maxSeconds
7;;Open?;;12.50;no;2,5
"""
CLEAN = {"jsonl": JSONL, "yaml": YAML_LIST, "csv": CSV}


def read(project, suffix, text):
    return load_cases([project.write(f"cases.{suffix}", text)], project.root)


@pytest.mark.parametrize("suffix", CLEAN)
@pytest.mark.parametrize(
    "saved", ["{}", "\ufeff{}", "\n\n{}\n\n", "# Support cases\n{}", "```text\n{}```\n"]
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_every_format_gives_the_same_cases_however_it_was_saved(project, suffix, saved, line_end):
    cases = read(project, suffix, saved.format(CLEAN[suffix]).replace("\n", line_end))

    assert cases == read(project, "jsonl", JSONL)
    assert cases[1].case.must_include == ("12.50", "no")


def test_a_spreadsheet_with_a_title_semicolons_and_decimal_commas_is_read(project):
    assert read(project, "csv", SPREADSHEET) == read(project, "jsonl", JSONL)


def test_yaml_takes_a_key_above_the_list_anchors_and_several_documents(project):
    text = """\
cases:
  - &first {id: a, input: hi, must_call: [{name: get, arguments: {id: 7, day: 2026-03-04}}]}
  - {<<: *first, id: b}
---
{id: c, input: 'order #7', must_equal: 007}
"""
    a, b, c = (each.case for each in read(project, "yaml", text))

    assert a.must_call == b.must_call
    assert b.must_call[0].arguments == {"id": 7, "day": "2026-03-04"}
    assert (c.input, c.must_equal) == ("order #7", "007")


def test_yaml_takes_addresses_and_questions_in_brackets(project):
    (read_back,) = read(project, "yaml", "- {id: a, input: Open?, must_include: [http://x/, 9:30]}")

    assert (read_back.case.input, read_back.case.must_include) == ("Open?", ("http://x/", "9:30"))


def test_all_problems_are_reported_at_once_before_any_call(project, agent):
    project.write(
        "evals/cases.jsonl",
        '{"id": "a", "input": "x", "must_cal": "get"}\n'
        '{"id": "b", "input": "x"}\n'
        '{"id": "c", "input": \n'
        '{"id": "d", "input": "x", "must_include": "y"}\n'
        '{"id": "d", "input": "x", "must_include": "y"}\n',
    )

    for command in ("run", "check"):
        typo, unchecked, broken, repeated = project.refusal(command).splitlines()
        assert typo.endswith('cases.jsonl:1: unknown field "must_cal"; did you mean "must_call"?')
        assert "cases.jsonl:2: the case checks nothing" in unchecked
        assert "cases.jsonl:3: not valid JSON" in broken
        assert 'cases.jsonl:5: the id "d" is already used at evals/cases.jsonl:4' in repeated
    assert not agent.requests
    assert not (project.root / "evals/results.db").exists()


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"must_include": []}, "checks nothing"),
        ({"must_be_json": False, "must_cite": False, "max_tool_calls": None}, "checks nothing"),
        ({"must_include": ""}, "must not be empty"),
        ({"rubric": " "}, "must not be empty"),
        ({"must_equal": "x", "expected": "x"}, 'add a "rubric"'),
        ({"must_equal": "x", "in_order": True}, 'needs "must_call"'),
        ({"must_equal": "x", "turns": ["y"]}, "exactly one of"),
        ({"must_equal": 1.5}, "put it in quotes"),
        ({"must_match": "("}, "broken regular expression"),
        ({"must_be_json": {"type": "text"}}, "not a valid JSON Schema"),
        ({"must_be_json": {"name": "string"}}, "any JSON would pass"),
        ({"must_call": {"name": "get", "args": {}}}, 'unknown field "args"'),
        ({"must_call": {"name": "get", "arguments": {"n": float("nan")}}}, "NaN is not"),
        ({"max_tool_calls": -1}, "0 or more"),
        ({"max_tool_calls": 1.5}, "whole number"),
        ({"check_with": "nowhere:check"}, 'cannot import "nowhere"'),
    ],
)
def test_a_case_that_could_mislead_is_refused(project, fields, cause):
    project.cases({"id": "a", "input": "x", **fields})

    assert cause in project.refusal("check")


BILLION_LAUGHS = "a0: &a0 [x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]\n" for n in range(10)
)


@pytest.mark.parametrize(
    ("suffix", "text", "line", "cause"),
    [
        ("jsonl", '\n{"must_include": "a", "must_include": "b"}', 2, "appears twice"),
        ("jsonl", '[\n{"id": "a"}\n]', 1, "one line of its own"),
        pytest.param("jsonl", "[" * 100_000, 1, "nested deeper", id="deep-jsonl"),
        ("jsonl", b'\n{"id": "caf\xe9"}', 2, "not UTF-8"),
        ("yaml", "- id: a\n\tinput: x", 2, "indent with spaces"),
        ("yaml", "- id:\xa0a\n  input: x", 2, "line 1 holds a no-break space"),
        ("yaml", "- id: a\n  input: Is café order #41822 late?", 2, '"#41822" would start'),
        ("yaml", "- id: a\n  input: x\n  must_include: #41822", 3, '"#41822" would start'),
        ("yaml", "- id: a\n  input: {{ total }}", 2, "quote text that starts with {"),
        ("yaml", "- id: a\n  input: !important", 2, "quote text starting with !"),
        pytest.param("yaml", BILLION_LAUGHS, 8, "expands past the limit", id="aliases"),
        pytest.param("yaml", "[" * 100_000, 1, "nested deeper", id="deep-yaml"),
        ("yaml", "%YAML 1.3\n---\nid: a", 1, "not valid YAML"),
        ("yaml", 'id: "\\Uffffffff"', 1, "not valid YAML"),
        ("csv", "id,input,must_include\na,Hello, you,Hi", 2, "stands under no header"),
        ("csv", 'id,input,must_include\na,"Hello,Hi\nb,x,y', 2, "close the quotes"),
        ("csv", 'id,input,max_tool_calls\na,x,"1,000"', 2, "ambiguous"),
        ("csv", "question,answer\nx,y", 1, "no header row"),
    ],
)
def test_an_unreadable_file_is_refused_with_its_line_and_cause(project, suffix, text, line, cause):
    project.write(f"evals/cases.{suffix}", text)

    first = project.refusal("check").splitlines()[0]

    assert first.startswith(f"error: evals/cases.{suffix}:{line}: ")
    assert cause in first


def test_a_selection_of_nothing_is_refused(project, agent):
    assert "trialbook init" in project.refusal("run")
    project.cases()
    assert "holds no cases" in project.refusal("run")
    project.write("evals/cases.jsonl", JSONL)

    assert 'unknown tag "smok"; did you mean "smoke"?' in project.refusal("run", "--set", "smok")
    assert "no case has both" in project.refusal("run", "--set", "smoke", "--case", "7")
    assert [case.case_id for case in trialbook.run(tags="smoke").results] == ["refund"]


@pytest.mark.parametrize("suffix", CLEAN)
def test_agent_and_judge_get_the_text_as_it_was_written(project, agent, provider, suffix):
    text = "{{ total }} {# note $input ${HOME} %s {0} \\n"
    files = {
        "jsonl": json.dumps({"id": "a", "input": text, "rubric": text}),
        "yaml": f"- id: a\n  input: '{text}'\n  rubric: '{text}'",
        "csv": f"id,input,rubric\na,{text},{text}",
    }
    project.write(f"evals/cases.{suffix}", files[suffix])
    agent.answer = lambda request: reply(request.json["input"])

    assert project.trial()["status"] == "pass"
    assert agent.requests[0].json == {"input": text}
    assert prompt_text(provider.requests[0].json).count(f"\n{text}\n") == 3


def test_init_writes_a_valid_project_and_replaces_nothing(project):
    assert "really run" in project.cli("init", code=0).stdout
    assert "before a run" in project.cli("check", code=0).stdout
    settings_file = project.settings("# mine")

    project.cli("init", code=0)

    assert settings_file.read_text() == "# mine"


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)
few = settings(max_examples=40)


@few
@given(st.lists(st.fixed_dictionaries({"id": JSON_VALUES}), max_size=3), st.booleans())
def test_jsonl_and_yaml_read_back_any_json(objects, escaped):
    lines = [json.dumps(each, ensure_ascii=escaped) for each in objects]
    writer, written = YAML(typ="safe"), io.StringIO()
    writer.default_style = '"'
    texts = [{"id": line} for line in lines]
    writer.dump(texts, written)

    assert [entry.fields for entry in read_jsonl("\n".join(lines))] == objects
    assert [as_data(entry.fields) for entry in read_yaml(written.getvalue())] == texts


@few
@given(st.lists(st.text(st.sampled_from('ab ,;|\t\n"é\\#')).filter(str.strip)), st.data())
def test_csv_reads_back_any_cells_and_their_lines(cells, data):
    written = io.StringIO()
    writer = csv.writer(written, delimiter=data.draw(st.sampled_from(",;\t|")), lineterminator="\n")
    writer.writerow(["id", "input"])
    expected = []
    for cell in cells:
        expected.append((written.getvalue().count("\n") + 1, {"id": "x", "input": cell}, None))
        writer.writerow(["x", cell])

    assert list(read_csv(written.getvalue())) == expected


PIECES = [
    *"{}[]:,;-\"'\n\t #&*!|>\\\0é",
    "id",
    "input",
    "must_call",
    "<<",
    "---",
    "1",
    "null",
    "? ",
]


@settings(max_examples=150)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_any_text_gives_cases_or_problems_and_never_a_crash(text):
    for entry in (*read_jsonl(text), *read_yaml(text), *read_csv(f"id,input,must_call\n{text}")):
        assert entry.line >= 1
        try:
            assert entry.problem or read_case(entry.fields).states_a_check
        except UsageError as error:
            assert error.problems
