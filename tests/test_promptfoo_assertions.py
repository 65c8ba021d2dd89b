"""An imported assertion passes and fails as it does in promptfoo, or its case cannot pass."""

import json
import shutil
import subprocess
from random import Random

import pytest
import regex

import trialbook
from servers import reply
from trialbook.api.promptfoo import import_promptfoo
from trialbook.importers.promptfoo.losses import NoCounterpartError
from trialbook.importers.promptfoo.patterns import translated

FIND, REFUND = {"name": "find", "arguments": {"id": 7}}, "refund"


def a(kind, value=None, **more):
    return {"type": kind, "value": value, **more}


def bring(project, assertions, drop=(), **more):
    test = {"vars": {"prompt": "hi"}, "assert": assertions, **more}
    return import_promptfoo(project.write("c.json", json.dumps({"tests": [test]})), drop=drop)


def status(answer):
    return trialbook.run(agent=lambda _: answer, repeats=1).results[0].trials[0].status


@pytest.mark.parametrize(
    ("assertions", "passing", "failing"),
    [
        ([a("contains", "Paris (FR)")], "in Paris (FR).", "in paris (fr)."),
        ([a("contains", 12)], "order 12", "order 1"),
        ([a("contains", " ")], "a b", "ab"),
        ([a("not-contains", "Sorry")], "sorry", "Sorry"),
        ([a("icontains", "Paris")], "PARIS", "Lyon"),
        ([a("not-icontains", "sorry")], "fine", "SORRY"),
        ([a("contains-all", "a, B")], "B a", "a b"),
        ([a("contains-any", ["a.", "B"])], "B", "ax b"),
        ([a("icontains-all", ["a", "b"])], "A B", "A"),
        ([a("icontains-any", ["a", "b"]), a("icontains-any", ["x", "y"])], "B Y", "A B"),
        ([a("not-contains-any", ["a", "b"])], "A", "b"),
        ([a("not-icontains-any", ["a", "b"])], "x", "B"),
        ([a("not-contains-all", ["a", "b"])], "a B", "b\na"),
        ([a("not-icontains-all", ["a", "b"])], "a", "B\nA"),
        ([a("starts-with", "Yes")], "Yes.", "No\nYes"),
        ([a("not-starts-with", "Yes")], " Yes", "Yes"),
        ([a("equals", "4")], "4", "4\n"),
        ([a("not-equals", "4")], "44", "4"),
        ([a("equals", {"n": 1})], '{ "n": 1.0 }', '{"n": true}'),
        ([a("not-equals", {"n": 1})], '{"n": 2}', '{"n": 1}'),
        ([a("regex", r"^\d+$")], "42", "42\n"),
        ([a("regex", r"^\w+$")], "cafe", "café"),
        ([a("not-regex", r"\bpin\b")], "spin", "épin"),
        ([a("is-json", "required: [n]")], '{"n": 1}', "{}"),
        ([a("is-json", {"dependencies": {"a": ["b"]}})], '{"a": 1, "b": 1}', '{"a": 1}'),
        ([a("is-json", {"required": ["a"]}), a("is-json", {"minProperties": 2})],
         '{"a": 1, "b": 1}', '{"c": 1, "b": 1}'),
        ([a("not-is-json")], "words", "[]"),
        ([a("contains-json", {"required": ["n"]})], 'Here: {"n": 1}', "Here: {}"),
        ([a("levenshtein", "kitten", threshold=2)], "sittin", "sitting"),
        ([a("word-count", 2)], "a b", "a b c"),
        ([a("word-count", {"max": 3}), a("not-word-count", {"max": 1})], "a b", "a"),
        ([a("cost", threshold=1), a("cost", threshold=0.1), a("cost", threshold=2)],
         reply(cost=0.1), reply(cost=0.2)),
        ([a("assert-set", **{"assert": [a("contains", "a"), a("contains", "b")]})], "ab", "a"),
        ([a("contains", "a"), a("contains", "b", weight=0)], "a", "b"),
        ([a("trajectory:tool-used", "find")], reply("", *[FIND] * 13), reply("", REFUND)),
        ([a("trajectory:tool-used", {"name": "find", "min": 2})],
         reply("", FIND, FIND), reply("", FIND)),
        ([a("not-trajectory:tool-used", ["refund"])], reply("", FIND), reply("", REFUND)),
        ([a("not-trajectory:tool-used", "Pay back")], reply("", FIND), reply("", "Pay back")),
        ([a("trajectory:tool-sequence", {"steps": ["find", "refund"], "mode": "exact"})],
         reply("", FIND, REFUND), reply("", FIND, FIND, REFUND)),
        ([a("trajectory:tool-used", "refund"), a("trajectory:tool-sequence", ["find", "refund"]),
          a("trajectory:tool-args-match", {"name": "find", "args": {"id": 7}})],
         reply("", FIND, REFUND), reply("", REFUND, FIND)),
    ],
)  # fmt: skip
def test_an_assertion_keeps_its_meaning(project, assertions, passing, failing):
    bring(project, assertions)
    assert (status(passing), status(failing)) == ("pass", "fail")


@pytest.mark.parametrize(
    ("lost", "more"),
    [
        (a("javascript", "true"), {}),
        (a("contians", "ok"), {}),
        (a("contains", "ok", transform="output.trim()"), {}),
        (a("contains", ""), {}),
        (a("regex", "(?i)ok"), {}),
        (a("regex", "("), {}),
        (a("cost", 0.1), {}),
        (a("not-latency", threshold=1), {}),
        (a("equals", "other"), {}),
        (a("is-json", {"format": "no-such-format"}), {}),
        (a("llm-rubric", "Is kind", rubricPrompt="Also be strict"), {}),
        (a("trajectory:tool-used", {"name": "find", "min": 0, "max": 2}), {}),
        (a("trajectory:tool-args-match", {"name": "f", "args": {"a": 1}, "mode": "exact"}), {}),
        (a("levenshtein", "ok", treshold=1), {}),
        ({"$ref": "#/nowhere"}, {}),
        (a("contains", "ok"), {"asserts": [a("contains", "no")]}),
        (a("contains", "ok"), {"assertScoringFunction": "file://score.js"}),
    ],
)
def test_a_case_that_lost_a_check_does_not_pass(project, lost, more):
    result = bring(project, [a("equals", "ok"), lost], **more)
    assert [row.count for row in result.assertions if row.fate == "lost"] == [1]
    assert (len(result.incomplete), status("ok"), status("no")) == (1, "error", "fail")


def test_a_lost_type_can_be_dropped_on_purpose(project):
    result = bring(project, [a("contains", "ok"), a("javascript", "true")], drop="javascript")
    assert [row.fate for row in result.assertions] == ["carried", "dropped"]
    assert status("ok") == "pass"


def test_dropping_the_only_assertion_leaves_a_case_that_cannot_pass(project):
    bring(project, [a("javascript", "true")], drop="javascript")
    assert status("ok") == "error"


def test_a_threshold_becomes_stricter_and_says_so(project):
    result = bring(project, [a("contains", "a"), a("contains", "b")], threshold=0.5)
    assert "stricter" in result.assertions[0].note
    assert status("a") == "fail"


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js, whose RegExp is the oracle")
def test_a_pattern_matches_what_it_matches_in_javascript():
    random = Random(1)
    parts = r"a é 1 - . ^ $ * + ? | ( ) (?: (?= (?<n> \k<n> [ [^ ] { } {2} {1,} {,2} \d \D \w \W"
    parts = (parts + r" \s \b \B \. \n [:alpha:] \u00e9 && \A").split()
    patterns = {"".join(random.choices(parts, k=random.randint(1, 5))) for _ in range(6000)}
    texts = ["".join(random.choices("aé1٣-. \n\r{[", k=random.randint(0, 4))) for _ in range(40)]
    script = """
        const [patterns, texts] = JSON.parse(require("fs").readFileSync(0, "utf8"));
        const test = p => { try { return texts.map(t => RegExp(p).test(t)) } catch { return 0 } };
        console.log(JSON.stringify(Object.fromEntries(patterns.map(p => [p, test(p)]))));
    """
    given = json.dumps([sorted(patterns), texts])
    answers = subprocess.check_output(["node", "-e", script], input=given, encoding="utf-8")
    compared, differing = 0, []
    for pattern, theirs in json.loads(answers).items():
        try:
            ours = regex.compile(translated(pattern))
        except NoCounterpartError, regex.error:
            continue
        compared += bool(theirs)
        if theirs and [bool(ours.search(text)) for text in texts] != theirs:
            differing.append(pattern)
    assert differing == []
    assert compared > 1000
