import json
import sys

import pytest
from click.testing import CliRunner

from servers import model, prompt_text, reply, verdict
from trace_files import chat, imported, lines_of, otlp, said, span, write_traces
from trialbook.cli.main import cli
from trialbook.records.errors import UsageError
from trialbook.suite.appending import append_cases
from trialbook.suite.drafts import read_cases

SUITE = "evals/cases.jsonl"
REFUND = chat("t1", "Hi, I was charged twice for order 41822.", "Refunded.", "lookup", "refund")
HOURS = chat("t2", "When do you open?", "At nine.")


def inputs(project, name="evals/drafts.jsonl"):
    return [draft["input"] for draft in lines_of(project, name)]


def test_a_draft_says_what_the_agent_did_and_stays_out_of_the_suite(project):
    imported(project, REFUND, options=["--link", "https://traces.test/{id}"])
    (draft,) = lines_of(project)
    assert draft["id"] == "charged-twice-order-" + draft["metadata"]["trace_key"][:6]
    assert (draft["must_call"], draft["max_tool_calls"]) == (["lookup", "refund"], 4)
    assert draft["metadata"]["link"] == "https://traces.test/t1"
    assert "no cases there" in project.refusal("check")


def test_a_trace_gets_the_same_id_in_every_import(project):
    imported(project, REFUND)
    imported(project, HOURS, REFUND, options=["--out", "other.yaml"])
    assert lines_of(project)[0]["id"] == next(read_cases(project.root / "other.yaml")).id


def test_a_draft_with_no_call_gets_a_rubric_and_a_bad_answer_is_no_reference(project):
    imported(project, HOURS, chat("t3", "Do you ship abroad?", "No idea.", score=0))
    bad, good = lines_of(project)
    assert good["rubric"] and good["expected"] == "At nine."
    assert bad["rubric"] and "expected" not in bad


def test_a_draft_that_the_bad_reply_would_pass_says_so(project):
    imported(project, chat("t", "Refund me", "No.", "lookup", score=0))
    before, _, after = project.cli("accept", input="c\nIt refunds.\nq\n").output.partition(
        "true of"
    )
    assert "would pass" in before and "would pass" not in after


def test_questions_in_a_script_without_spaces_are_told_apart_by_more_than_a_number(project):
    asked = ("你好 订单12345678要退款", "你好 订单12345678在哪里", "你好 订单87654321在哪里")
    assert imported(project, *(chat(text, text) for text in asked))["drafts"] == 2


def test_no_part_of_a_trace_carries_a_private_value_into_a_draft(project):
    asks = {"gen_ai.operation.name": "chat", "gen_ai.input.messages": said("user", "Is it Zelda?")}
    lookup = span(4, 1, {"gen_ai.operation.name": "execute_tool"}, name="GET /u/zelda@mail.test")
    profile = span(2, 1, {"output.value": '{"first_name": "Zelda"}'})
    listed = chat("a", "Zelda wants tea", people=[{"name": "Zelda", "email": "z@mail.test"}])
    marked = {"id": "b", "messages": [{"role": "user", "content": "zelda9 too", "id": "1"}]}
    marked["messages"][0]["metadata"] = {"user_id": "zelda9"}
    named = chat("c", "Zelda is out", customer="Zelda Fox", model="ft:zelda@mail.test")
    spans = otlp(span(1, 0, {}), profile, span(3, 1, asks), lookup)
    link = ["--link", "https://me:zelda@traces.test/{id}"]
    assert imported(project, spans, listed, marked, named, options=link)["drafts"] == 4
    assert "zelda" not in json.dumps(lines_of(project)).lower()


def test_a_redacted_number_cannot_be_found_by_trying_hashes(project):
    for number in ("078-05-1120", "078-05-1121"):
        imported(project, chat("t", f"My SSN is {number}"), options=["--out", f"{number}.jsonl"])
    assert lines_of(project, "078-05-1120.jsonl") == lines_of(project, "078-05-1121.jsonl")


def test_a_question_in_a_field_named_user_is_not_taken_for_a_user_id(project):
    records = ({"user": "hello"}, {"user": {"user": "Where can I park my car?"}})
    imported(project, *records, options=["--input-path", "user.user || user"])
    assert inputs(project) == ["hello", "Where can I park my car?"]


def test_a_conversation_becomes_turns_and_one_turn_of_it_keeps_its_history(project):
    messages = [*HOURS["messages"], *REFUND["messages"]]
    later = {
        "trace": {"id": "t", "input": [*HOURS["messages"], {"role": "user", "content": "Sundays?"}]}
    }
    imported(project, {"id": "c", "messages": messages}, later)
    whole, part = lines_of(project)
    assert whole["turns"] == ["When do you open?", "Hi, I was charged twice for order 41822."]
    assert [message["content"] for message in part["input"]][1:] == ["At nine.", "Sundays?"]


def test_errors_come_first_then_low_scores_then_many_calls(project):
    logs = [
        chat("a", "plain", scores={"toxicity": 0, "helpful": 0.9}),
        chat("b", "busy", "Done.", *["search"] * 5),
        chat("c", "toxic", scores={"toxicity": 0.9}),
        chat("d", "broken", error="timed out"),
    ]
    report = imported(project, *logs, options=["--limit", 3])
    assert inputs(project) == ["broken", "toxic", "busy"]
    assert report["skipped"] == {"beyond --limit": 1}


def test_near_duplicates_are_left_out_and_the_most_interesting_one_stays(project):
    asked = "my parcel never arrived although tracking says delivered yesterday at front door"
    logs = [
        chat("a", "Where is order 41822?"),
        chat("b", "hi, where is ORDER #90210, please", score=0),
        chat("c", asked),
        chat("d", asked.replace("front", "back")),
        chat("e", asked.replace("never", "")),
        chat("f", asked + " again", "Sorry.", "escalate"),
        chat("g", "Cancel order 41822"),
    ]
    assert imported(project, *logs)["skipped"] == {"a near-duplicate": 2}
    assert sorted(draft["metadata"]["trace"] for draft in lines_of(project)) == [*"bcefg"]


def test_what_the_suite_or_the_drafts_hold_is_left_out_and_never_rewritten(project):
    suite = project.cases({"id": "hours", "input": "when do you open", "must_include": "nine"})
    before = suite.read_bytes()
    assert imported(project, HOURS, REFUND)["skipped"] == {"already in the suite": 1}
    drafts = project.root / "evals/drafts.jsonl"
    edited = drafts.read_text().replace("charged twice", "billed double").rstrip()
    drafts.write_text(edited)
    assert imported(project, REFUND, chat("t3", "Any jobs?"))["drafts"] == 1
    assert drafts.read_text().startswith(edited + "\n{") and suite.read_bytes() == before


def test_accepted_drafts_run_and_can_fail(project, agent):
    assert imported(project, REFUND, options=["--accept"])["accepted"] == 1
    assert "Refunded." not in (project.root / SUITE).read_text()
    agent.answer = lambda request: reply("ok", "lookup", "refund")
    assert project.trial()["status"] == "pass"
    agent.answer = lambda request: reply("ok", "lookup")
    assert project.trial()["status"] == "fail"


def test_a_tools_name_with_a_comma_stays_one_tool(project, agent):
    imported(project, chat("t", "Refund me", "Done.", "Find, then pay"), options=["--accept"])
    agent.answer = lambda request: reply("ok", "Find, then pay")
    assert project.trial()["status"] == "pass"


def test_the_walk_through_accepts_rejects_and_skips(project, agent):
    logs = [REFUND, HOURS, chat("t3", "Any jobs?"), chat("t4", "Got milk?")]
    imported(project, *logs)
    agent.answer = lambda request: reply("No refund.", "lookup")
    shown = project.cli(
        "accept", input="t\nc\nIt names the order.\na\nr\nwhat\ns\nq\n", code=0
    ).stdout
    assert "| No refund." in shown and "tool not called: refund" in shown
    assert len(agent.requests) == 1
    assert [case["rubric"] for case in lines_of(project, SUITE)] == [["It names the order."]]
    assert inputs(project) == ["Any jobs?", "Got milk?"]
    assert imported(project, *logs)["skipped"] == {
        "already among the drafts": 2,
        "already in the suite": 1,
        "rejected earlier": 1,
    }


def test_the_walk_through_shows_a_name_that_slipped_through_and_hides_it(project):
    imported(
        project, chat("t", "Zebulon here, my name is Quux. Where is it?", "Hi Zebulon.", "find")
    )
    shown = project.cli("accept", input="h\nZebulon\na\n", code=0).stdout
    assert "| Zebulon here" in shown
    assert inputs(project, SUITE) == ["Name2 here, my name is Name1. Where is it?"]
    assert [path.name for path in (project.root / "evals").iterdir()] == ["cases.jsonl"]
    assert "zebulon" not in (project.root / SUITE).read_text().lower()


def test_the_walk_through_edits_a_draft_and_survives_a_missing_agent(project, monkeypatch):
    editor = "import fileinput\nfor line in fileinput.input(inplace=True):\n"
    editor += "    print(line.replace('- lookup', ''), end='')"
    monkeypatch.setenv("VISUAL", f"{sys.executable} {project.write('editor.py', editor)}")
    imported(project, REFUND)
    assert "no agent" in project.cli("accept", input="t\ne\na\n", code=0).stderr
    assert lines_of(project, SUITE)[0]["must_call"] == ["refund"]


def test_nothing_is_accepted_without_an_answer_or_a_flag(project):
    imported(project, REFUND, HOURS)
    first, second = (draft["id"] for draft in lines_of(project))
    assert project.json("accept", code=0)["left"] == 2
    assert "did you mean" in project.refusal("accept", "--case", second[:-1])
    assert project.json("accept", "--case", second, code=0)["accepted"] == [second]
    assert project.json("accept", "--all", code=0)["accepted"] == [first]
    assert "no drafts" in project.refusal("accept")


def test_a_draft_cannot_drive_the_terminal(project):
    imported(
        project, chat("\x1b[2J", "\x1b]0;x\x07Hello there", "\x1b[31m", "\x1b[1m", error="\x1b[")
    )
    shown = CliRunner().invoke(cli, ["accept"], "q\n", color=True).stdout
    assert "Hello there" in shown and "\x1b" not in shown


NEW = {
    "id": "new",
    "input": 'no: "007",\n\u2028 yes',
    "must_call": ["a", {"name": "b", "arguments": {"n": "1", "m": 1}}],
    "must_include": ["x\ny", "12.50"],
    "max_tool_calls": None,
    "metadata": {"k": "true"},
}


@pytest.mark.parametrize(
    ("name", "old"),
    [
        ("c.jsonl", '\ufeff# mine\r\n{"id":"a",  "input":"q", "mustInclude":"ok"}'),
        ("c.yaml", "# mine\n- id: a  # first\n  input: q\n  must_include: ok"),
        ("c.yaml", "cases:\r\n    - {id: a, input: q, must_include: ok}\r\n"),
        ("c.yaml", "-\n  id: a\n  input: q\n  must_include: ok\n"),
        ("c.yml", "id: a\ninput: q\nmust_include:\n  - ok\n"),
        ("c.yaml", "[{id: a, input: q, must_include: ok}]\n"),
        ("c.csv", "\ufeffOur cases\r\nID;Input;Must include\r\na;q;ok\r\n"),
        ("c.tsv", "id\tinput\tmust_include\na\tq\tok"),
    ],
)
def test_a_case_is_appended_in_the_files_own_format(project, name, old):
    append_cases(path := project.write(name, old), [NEW])
    expected = project.cases({"id": "a", "input": "q", "must_include": "ok"}, NEW)
    assert list(read_cases(path)) == list(read_cases(expected))
    assert all(line in path.read_bytes().decode() for line in old.splitlines())


def test_a_used_id_adds_nothing_and_a_formula_stays_text(project):
    path = project.write("c.csv", "id,input,must_include\na,q,ok\n")
    with pytest.raises(UsageError, match="already used"):
        append_cases(path, [NEW, NEW | {"id": "a"}])
    for field in ({"input": "=1+1"}, {"must_equal": "-5"}, {"must_equal": ""}):
        with pytest.raises(UsageError, match=f'cannot hold the "{next(iter(field))}"'):
            append_cases(path, [{"id": "b", "input": "q", "must_include": "2"} | field])
    append_cases(path, [{"id": "b", "input": "q", "rubric": "r", "expected": "=1+1"}])
    assert path.read_text().endswith(", =1+1\n")


def statuses(report):
    return {case["case_id"]: [t["status"] for t in case["trials"]] for case in report["results"]}


def test_grade_judges_what_production_answered(project, provider):
    project.cases(
        {"id": "t1", "input": "Refund me", "must_call": "refund", "rubric": "It confirms."},
        {"id": "t2", "input": "When do you open?", "rubric": "It gives a time."},
        {"id": "unasked", "input": "?", "must_include": "ok"},
    )
    provider.answer = model(
        lambda body: verdict("fail" if "Never." in prompt_text(body) else "pass")
    )
    logs = [REFUND, chat("t1", "Refund me", "Done."), HOURS, chat("t2", "When?", "Never.")]
    stored = imported(project, *logs, chat("stray", "Hi"), options=["--as-run"])
    assert (stored["pending"], stored["passed"], stored["git_sha"]) == (4, 0, None)
    assert stored["skipped"] == {"no case has its id": 1} and "unasked" in stored["notes"][0]
    assert not provider.requests
    graded = project.json("grade", code=1)
    assert statuses(graded) == {"t1": ["pass", "fail"], "t2": ["pass", "fail"]}


def test_accepted_drafts_match_the_traces_that_they_came_from(project):
    imported(project, REFUND, options=["--accept"])
    imported(project, REFUND, options=["--as-run"])
    assert project.json("grade", code=0)["passed"] == 1


def test_a_trace_without_evidence_never_passes(project):
    checks = {
        "silent": {"must_not_include": "sorry"},
        "failed": {"must_not_include": "sorry"},
        "untraced": {"must_not_call": "refund"},
        "unnamed": {"must_not_call": "refund"},
        "untimed": {"max_seconds": 5},
        "unpriced": {"max_cost": 1},
    }
    project.cases(*({"id": name, "input": "Hi", **check} for name, check in checks.items()))
    content = {"gen_ai.input.messages": said("user", "Hi"), "gen_ai.operation.name": "chat"}
    logs = [
        otlp(span(1, 0, content | {"trialbook.case_id": "silent"})),
        chat("failed", "Hi", error="crashed"),
        {"id": "untraced", "input": "Hi", "output": "Hello"},
        chat("unnamed", "Hi", "Hello", ""),
        chat("untimed", "Hi"),
        chat("unpriced", "Hi"),
    ]
    imported(project, *logs, options=["--as-run"])
    assert statuses(project.json("grade")) == {name: ["error"] for name in checks}


def test_every_turn_of_a_longer_conversation_is_checked(project):
    project.cases(
        {"id": "one", "input": "Hi", "must_not_include": "nine"},
        {"id": "two", "turns": ["Hi", "And?"], "must_call": "refund", "must_include": "Refunded"},
    )
    messages = [*HOURS["messages"] * 2, *REFUND["messages"], *REFUND["messages"][:3]]
    logs = [{"task": name, "messages": messages} for name in ("one", "two")]
    imported(project, *logs, options=["--as-run", "--id-path", "task"])
    assert statuses(project.json("grade")) == {"one": ["fail"], "two": ["pass"]}
    shown = project.cli("show", "latest", "two", code=0).stdout
    assert "charged twice" in shown and "And?" not in shown


def test_a_run_with_no_match_is_refused_and_nothing_is_stored(project):
    project.cases({"id": "a", "input": "Hi", "must_include": "ok"})
    message = project.refusal("import", "traces", write_traces(project, HOURS), "--as-run")
    assert "the traces have t2, and the suite has a" in message
    assert not (project.root / "evals/results.db").exists()


def test_the_traces_are_never_written_to(project):
    path = write_traces(project, HOURS)
    assert "--out" in project.refusal("import", "traces", path, "--out", path)
    wrong_kind = project.refusal("import", "traces", path, "--out", "d.json")
    assert wrong_kind.startswith("error: d.json: the name must end in")
    assert json.loads(path.read_text()) == HOURS
