"""`import promptfoo`: tests, prompts, providers, and files that are wrong."""

import json
import shutil
import tomllib
from collections import Counter

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from projects import shared_data
from servers import model, prompt_text, verdict

# Per example: cases, assertions carried over and lost. docs/promptfoo.md shows the same table.
EXAMPLES = {
    "csv-metadata": (3, 6, 0),
    "getting-started": (4, 4, 0),
    "gpt-4o-vs-4o-mini": (15, 34, 0),
    "http-provider": (2, 0, 0),
    "json-output": (2, 2, 3),
    "jsonl-test-cases": (2, 2, 0),
    "named-metrics": (10, 8, 6),
    "openai-function-call": (4, 1, 5),
    "openai-tools-call": (4, 1, 6),
    "self-grading": (20, 20, 20),
    "simple-csv": (8, 8, 0),
    "simple-test": (10, 10, 6),
}
HAS_A = [{"type": "icontains", "value": "a"}]


def imported(project, config, *options):
    text = config if isinstance(config, str) else json.dumps(config)
    project.write("promptfooconfig.yaml", text)
    result = project.json("import", "promptfoo", "promptfooconfig.yaml", *options, code=0)
    return result, written_cases(project)


def written_cases(project):
    lines = (project.root / "evals/cases.jsonl").read_text().split("\n")
    return [json.loads(line) for line in lines if line]


def notes(result):
    return " ".join(note["text"] for note in result["notes"])


def agents(project):
    return tomllib.loads((project.root / "trialbook.toml").read_text())["agents"]


def statuses(run):
    return Counter(trial["status"] for case in run["results"] for trial in case["trials"])


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_imports_with_every_assertion_accounted_for(project, provider, name):
    figures = json.loads(shared_data("expected.json").read_text())
    source = figures[f"promptfoo/{name}/promptfooconfig.yaml"]["recomputed"]
    result = project.json("import", "promptfoo", shared_data(f"promptfoo/{name}"), code=0)

    expected = Counter(source.get("assertions_by_type") or source.get("expected_cells_by_prefix"))
    expected.update(source["default_assertions"] * source["tests"])
    by_type, lost = Counter(), 0
    for row in result["assertions"]:
        by_type[row["type"]] += row["count"]
        lost += row["count"] * (row["fate"] == "lost")
    assert by_type == {kind: count * result["prompts"] for kind, count in expected.items()}
    assert (result["tests"], len(result["agents"])) == (source["tests"], len(source["providers"]))
    assert (result["cases"], by_type.total() - lost, lost) == EXAMPLES[name]
    assert project.json("check", code=0)["cases"] == result["cases"]


def test_the_translation_example_runs_on_both_of_its_models(project, provider):
    def translate(body):
        if "French" not in prompt_text(body):
            return "¿DÓNDE ESTÁ LA BIBLIOTECA?"
        return "Bonjour le monde" if body["model"] == "gpt-4o" else "bonjour le monde"

    provider.answer = model(translate)
    project.cli("import", "promptfoo", shared_data("promptfoo/getting-started"), code=0)
    both = ("--agent", "gpt-4o", "--agent", "gpt-4o-mini")
    runs = project.json("run", *both, "--repeats", 1, code=1)["runs"]
    assert [run["passed"] for run in runs] == [4, 2]


def test_the_csv_example_runs_with_its_rubrics_judged(project, provider):
    answer = "An algorithm, a quantum, a temperature."
    provider.answer = model(lambda body: answer if body["model"] == "gpt-4" else verdict())
    project.cli("import", "promptfoo", shared_data("promptfoo/csv-metadata"), code=0)
    assert project.json("run", "--repeats", 1, code=0)["passed"] == 3
    asked = [request.json for request in provider.requests]
    assert {body["temperature"] for body in asked if body["model"] == "gpt-4"} == {0.7}
    assert any("describe quantum physics accurately" in json.dumps(body) for body in asked)


def test_the_pirate_example_runs_and_its_incomplete_cases_do_not_pass(project, provider):
    replies = {"Yes": "Yarr", "hungry": "GRUB", "JSON": "{}", "world": "Ahoy", "dog": "Arrr"}

    def speak(body):
        if body["model"] != "gpt-4o-mini":
            return verdict()
        return next(text for end, text in replies.items() if prompt_text(body).endswith(end))

    provider.answer = model(speak)
    project.cli("import", "promptfoo", shared_data("promptfoo/simple-test"), code=0)
    assert statuses(project.json("run", "--repeats", 1, code=3)) == {"pass": 8, "error": 2}


def test_the_echo_example_runs_with_no_model(project):
    project.cli("import", "promptfoo", shared_data("promptfoo/jsonl-test-cases"), code=0)
    assert project.json("run", "--repeats", 1, code=0)["passed"] == 2


def test_the_http_example_sends_its_body_and_reads_its_path(project, serve):
    server = serve(lambda request: {"choices": [{"message": {"content": "a tweet"}}]})
    shutil.copytree(shared_data("promptfoo/http-provider"), project.root / "theirs")
    lines = (project.root / "theirs/promptfooconfig.yaml").read_text().split("\n")
    local = [f"  - id: {server.url}" if "- id:" in line else line for line in lines]
    imported(project, "\n".join(local))
    assert [agent["url"] for agent in agents(project).values()] == [server.url]
    assert not server.requests

    assert statuses(project.json("run", "--repeats", 1, code=3)) == {"error": 2}
    assert {"prompt": "Write a tweet about bananas", "model": "gpt-5"} in [
        request.json for request in server.requests
    ]
    assert project.json("sql", "SELECT output FROM trials")["rows"][0] == {"output": "a tweet"}


def test_defaults_scenarios_and_lists_are_crossed(project):
    config = """
        prompts: ["{{greeting}} {{who}} in {{language}}"]
        defaultTest:
          vars: {greeting: Hello, language: English}
          assert: [{type: not-icontains, value: sorry}]
        tests:
          - vars: {who: [cats, dogs], greeting: Hi}
          - vars: {who: [cats, dogs]}
            options: {disableVarExpansion: true, disableDefaultAsserts: true, prefix: "> "}
            assert: [{type: icontains, value: x}]
        scenarios:
          - config:
              - {vars: {language: French, word: bonjour}}
              - {vars: {language: German, word: hallo}, assert: [{type: is-json}]}
            tests:
              - {vars: {who: owls}, assert: [{type: icontains, value: "{{word}}"}]}
    """
    _, cases = imported(project, config)
    fields = ("input", "must_include", "must_not_include", "must_be_json")
    assert [tuple(map(case.get, fields)) for case in cases] == [
        ("Hi cats in English", None, ["sorry"], None),
        ("Hi dogs in English", None, ["sorry"], None),
        ("> Hello cats,dogs in English", ["x"], None, None),
        ("Hello owls in French", ["bonjour"], ["sorry"], None),
        ("Hello owls in German", ["hallo"], ["sorry"], True),
    ]


def test_prompts_variables_tests_and_values_come_from_files(project):
    project.write("chat.json", '[{"role": "user", "content": "{{document}}"}]')
    project.write("docs/one.txt", 'Say "one"\n')
    project.write("docs/two.txt", "{{ total }} stays")
    project.write("more/vars.yaml", "document: file://docs/*.txt")
    project.write("more/a.test.yaml", "- vars: vars.yaml")
    project.write("default.yaml", "assert: [{type: is-json, value: file://schema.json}]")
    project.write("schema.json", '{"type": "array"}')
    config = {"prompts": "file://chat.json", "tests": ["file://more/*.test.yaml"]}
    _, cases = imported(project, config | {"defaultTest": "file://default.yaml"})
    assert [case["input"] for case in cases] == [
        [{"role": "user", "content": text}] for text in ('Say "one"', "{{ total }} stays")
    ]
    assert cases[0]["must_be_json"]["type"] == "array"


@pytest.mark.parametrize(
    ("template", "text"),
    [
        ("{{flag}} {{none}}{{price}} {{count * 2}}", "true 1.5 6"),
        ("{{thing.items}} {{thing.absent.deeper}}{{thing | dump}}", '7 {"items":7}'),
        ("{% for n in rows %}{{loop.index}}={{n}};{% endfor %}{{rows.length}}", "1=4;2=5;2"),
        ("{{nested | upper}}", "3 APPLES"),
        (
            "{{count == '3'}} {{'10' > count}} {{'10' > '3'}} {{absent < 1}}",
            "true true false false",
        ),
        ("{{thing | dump(2)}}", '{\n  "items": 7\n}'),
    ],
)
def test_templates_print_as_javascript_would(project, template, text):
    variables = {"flag": True, "none": None, "price": 1.5, "count": 3, "thing": {"items": 7}}
    variables |= {"rows": [4, 5], "nested": "{{count}} apples"}
    config = {"prompts": [template], "tests": [{"vars": variables, "assert": HAS_A}]}
    assert imported(project, config)[1][0]["input"] == text


SHEET = (
    "question,__expected1,__expected2,__description,__metadata:tags[],__config:__expected2:threshold\n"
    'Capital?,"icontains-any: Paris,""a,b""",latency,The capital,"x,y\\,z",800\n'
    "Two?,Note: 2,not-icontains: sorry,,,\n"
    "Why?,grade: Gives a reason,fn:output.length > 3,,,\n"
)


@pytest.mark.parametrize(
    "saved",
    [SHEET, "\ufeff" + SHEET.replace("\n", "\r\n"), f"My tests,,,,,\n\n{SHEET},,,,,\n"],
    ids=["plain", "windows", "title"],
)
def test_a_sheet_of_tests_is_read_as_people_save_it(project, saved):
    project.write("tests.csv", saved)
    _, (first, second, third) = imported(project, {"prompts": "{{question}}", "tests": "tests.csv"})
    assert (first["must_include_any"], first["max_seconds"]) == ([["Paris", "a,b"]], 0.8)
    assert (first["tags"], first["id"][:7]) == (["x", "y,z"], "capital")
    assert (second["must_equal"], second["must_not_include"]) == ("Note: 2", ["sorry"])
    assert third["rubric"] == ["Gives a reason"]
    assert third["missing_checks"] == ["javascript: output.length > 3"]


def test_no_code_is_run_and_all_that_needs_it_is_named(project, monkeypatch):
    monkeypatch.setenv("PRIVATE", "canary-7f3a")
    project.write("code.py", "open('ran', 'w')")
    escape = "{{ prompt.__class__.__base__.__subclasses__() }}"
    config = {
        "prompts": ["{{prompt}}", "file://code.py:prompt", "{{env.PRIVATE}}", escape],
        "providers": ["file://code.py", "python:code.py", "vertex:gemini"],
        "extensions": ["file://code.py:hook"],
        "tests": [
            "file://code.py:tests",
            "huggingface://datasets/a/b",
            {"vars": {"prompt": "file://code.py"}},
            {"vars": {"prompt": "hi"}, "assert": [{"type": "equals", "value": "file://code.py"}]},
        ],
    }
    result, (case,) = imported(project, config)
    assert not (project.root / "ran").exists()
    assert (case["input"], case["missing_checks"]) == ("hi", ["equals: file://code.py"])
    assert (result["agents"], result["skipped"]) == ([], 6)
    for cause in ("is code", "not fetched", "environment variable", "vertex", "cannot be filled"):
        assert cause in notes(result)


def test_defaults_that_are_code_are_missing_from_every_case(project):
    project.write("more.yaml", "[{type: is-json}, file://more.yaml]")
    tests = [{"vars": {"prompt": "hi"}, "assert": "file://more.yaml"}]
    scenarios = [{"config": "file://rows.js", "tests": tests}]
    config = {"defaultTest": "file://default.js", "tests": tests, "scenarios": scenarios}
    _, (case,) = imported(project, config)
    assert (case["must_be_json"], case["missing_checks"]) == (
        True,
        ["defaultTest: file://default.js", "unreadable: file://more.yaml"],
    )


def test_an_http_provider_keeps_its_secrets_in_variables(project, serve, monkeypatch):
    server = serve(lambda request: {"data": {"the answer": "a"}})
    shape = {
        "url": "{{env.AGENT_BASE}}/chat",
        "method": "post",
        "queryParams": {"v": 2},
        "headers": {"X-Api-Key": "canary-7f3a", "Authorization": "Bearer {{env.AGENT_KEY}}"},
        "body": '{"q": {{question | dump}}, "max_tokens": 5}',
        "transformResponse": "json?.data['the answer']",
    }
    tests = [{"vars": {"question": text}, "assert": HAS_A} for text in ('Say "a"', "b")]
    config = {"prompts": "{{question}}", "targets": {"id": "http", "config": shape}, "tests": tests}
    result, _ = imported(project, config)
    assert "canary" not in (project.root / "trialbook.toml").read_text()
    assert "set HTTP_X_API_KEY" in notes(result)

    for name, value in {"AGENT_BASE": server.url, "AGENT_KEY": "k", "HTTP_X_API_KEY": "x"}.items():
        monkeypatch.setenv(name, value)
    project.cli("run", "--repeats", 1, "--concurrency", 1, code=0)
    sent = server.requests[0]
    assert (sent.path, sent.json) == ("/chat?v=2", {"q": 'Say "a"', "max_tokens": 5})
    assert (sent.headers["Authorization"], sent.headers["X-Api-Key"]) == ("Bearer k", "x")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"method": "GET"}, "not GET"),
        ({"body": {"q": "{{prompt}}", "n": "{{n}}"}}, '"n", which varies'),
        ({"body": {"q": "{{prompt | upper}}"}}, "must be in its body"),
        ({"transformResponse": "json.text.trim()"}, "is code"),
    ],
)
def test_an_http_provider_that_would_behave_differently_is_not_written(project, change, cause):
    shape = {"url": "{{env.AGENT_URL}}", "method": "POST", "body": {"q": "{{prompt}}"}} | change
    tests = [{"vars": {"prompt": "hi", "n": n}} for n in (1, 2)]
    result, _ = imported(project, {"providers": [{"id": "http", "config": shape}], "tests": tests})
    assert (result["agents"], cause in notes(result)) == ([], True)


def test_private_values_are_replaced_only_where_the_check_still_holds(project):
    own, other = "kim.lee@mail-host.org", "4111 1111 1111 1111"
    checks = [{"type": "contains", "value": "{{mail}}"}, {"type": "not-contains", "value": other}]
    checks.append({"type": "not-regex", "value": own.replace(".", r"\.") + "$"})
    checks.append({"type": "not-icontains", "value": "mail-host"})
    tests = [{"vars": {"mail": own}, "assert": checks}]
    _, (case,) = imported(project, {"prompts": "Write to {{mail}}", "tests": tests})
    assert not any(part in json.dumps(case) for part in ("kim", "mail-host", other))
    assert case["missing_checks"] == ["not-contains", "not-regex", "not-icontains"]
    assert statuses(project.json("run", "--agent", "cmd:cat", "--repeats", 1)) == {"error": 1}


def test_a_second_import_adds_what_is_new_and_rewrites_nothing(project):
    project.settings("# mine\n[run]\nrepeats = 1")
    tests = [{"vars": {"prompt": text}, "assert": HAS_A} for text in ("a", "aa", "aa")]
    _, before = imported(project, {"providers": "echo", "tests": tests})
    more = [{"vars": {"prompt": "ab"}, "assert": HAS_A}, *tests]
    result, after = imported(project, {"providers": "echo", "tests": more})
    assert (result["cases"], len(result["kept"]), after[:3]) == (1, 3, before)
    assert (project.root / "trialbook.toml").read_text().startswith("# mine\n")
    assert project.json("run", code=0)["trials"] == 4


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("prompts: [a\ntests: b", "promptfooconfig.yaml:2: not valid YAML"),
        ("name: something else", "not a promptfoo configuration"),
        ("tests: file://absent.csv", "absent.csv: the configuration names it"),
        ("tests: file://cut.csv", "cut.csv:2: unexpected end of data"),
        ("tests: file://typo.csv", 'name it "__expected"'),
        ("tests: file://loop.yaml", "without end"),
        ("tests: [{$ref: '#/tests/0'}]", "nested deeper"),
        ("tests: [{vars: {other: 1}}]", "comes out empty"),
        (json.dumps({"tests": [{"vars": {key: [*"wxyz"] for key in "abcdefghij"}}]}), "200,000"),
    ],
)
def test_a_bad_configuration_is_explained_and_nothing_is_written(project, config, message):
    project.write("cut.csv", 'prompt,__expected\n"hel')
    project.write("typo.csv", "prompt,_expected\nhi,hello")
    project.write("loop.yaml", "- file://loop.yaml")
    project.write("promptfooconfig.yaml", config)
    assert message in project.cli("import", "promptfoo", ".", "--out", "new", code=2).output
    assert not (project.root / "new").exists()


VOCABULARY = (
    "type value assert vars options threshold config id name steps min max args tests prompts "
    "body method POST http headers url label raw metadata transform openai:gpt-4o equals regex "
    "contains-any not-icontains-all word-count is-json assert-set llm-rubric levenshtein cost "
    "trajectory:tool-used trajectory:tool-sequence trajectory:tool-args-match {{prompt}} {{ ["
)
WORDS = st.sampled_from(VOCABULARY.split())
JUNK = st.recursive(
    WORDS | st.sampled_from([None, True, 0, -1, 2.5, ""]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=60, suppress_health_check=list(HealthCheck))
@given(WORDS, JUNK, st.dictionaries(WORDS, JUNK, max_size=2), WORDS, JUNK)
def test_no_configuration_crashes_or_makes_an_invalid_suite(project, kind, value, more, key, junk):
    shutil.rmtree(project.root / "evals", ignore_errors=True)
    project.settings("")
    test = {"vars": {"prompt": "hi"}, "assert": [{"type": kind, "value": value}, more]}
    shape = {"url": "{{env.AGENT_URL}}", "method": "POST", "body": {"q": "{{prompt}}"}} | more
    providers = [junk, {"id": "http", "config": shape}, {"id": "openai:m", "config": more}]
    config = {"tests": [test, test | more], "providers": providers, key: junk}
    project.write("c.json", json.dumps(config))
    if project.cli("import", "promptfoo", "c.json").exit_code != 2:
        project.cli("check", "--agent", "cmd:cat", code=0)


def test_a_key_typed_beside_a_variable_is_not_written(project):
    settings = [
        {"url": "{{env.BASE}}/chat?key=canary1"},
        {"queryParams": {"code": "canary2", "v": "{{env.V}}"}},
        {"headers": {"Cookie": "sid=canary3; user={{env.USER}}"}},
        {"url": "{{env.BASE}}?key={{env.KEY}}", "headers": {"X-Auth": "Api-Key {{env.KEY}}"}},
    ]
    usual = {"url": "http://127.0.0.1/", "method": "POST", "body": {"q": "{{prompt}}"}}
    providers = [{"id": "http", "config": usual | each} for each in settings]

    imported(project, {"prompts": ["a"], "providers": providers, "tests": [{"assert": HAS_A}]})

    *hidden, public = agents(project).values()
    assert len(hidden) == 3 and "canary" not in str(hidden)
    assert public["url"] == "${BASE}?key=${KEY}"
    assert public["headers"] == {"X-Auth": "Api-Key ${KEY}"}


def test_assertions_that_a_second_import_does_not_write_are_named(project):
    imported(project, {"prompts": ["a"], "tests": [{"assert": HAS_A}]})
    assert not imported(project, {"prompts": ["a"], "tests": [{"assert": HAS_A}]})[0]["notes"]

    more = [*HAS_A, {"type": "contains", "value": "b"}]
    result, _ = imported(project, {"prompts": ["a"], "tests": [{"assert": more}]})

    assert "the suite has this case with other checks" in notes(result)


def test_a_lost_pattern_is_quoted_as_typed_unless_it_is_private(project):
    lost = [{"type": "regex", "value": each} for each in (r"\d\p{L}", r"\p bob@corp\.com")]
    _, (case,) = imported(project, {"prompts": ["a"], "tests": [{"assert": lost}]})
    assert case["missing_checks"] == [r"regex: \d\p{L}", "regex: p person1@example.com"]
