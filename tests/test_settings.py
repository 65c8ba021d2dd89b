import pytest

from projects import numbered


@pytest.fixture(autouse=True)
def one_case(project):
    project.cases(*numbered(1))


def test_every_wrong_setting_is_reported_with_its_line(project):
    project.settings('[agents.a]\nurl = "http://x/"\nheader = {}\n\n[run]\nrepeats = "3"\n')

    assert project.refusal("run").splitlines() == [
        "error: trialbook.toml:3: agents.a.header: "
        'unknown setting "header"; did you mean "headers"?',
        "error: trialbook.toml:6: run.repeats: expected whole number, got text",
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("url = http://x/", "trialbook.toml:2: not valid TOML"),
        ('url =\xa0"http://x/"', "no-break space"),
        ('model = "m"', "give exactly one of url"),
        ('url = "localhost:8000"', '"localhost:8000" must be an address that starts with http://'),
        ('url = "http://127.0.0.1:1/"\nheaders = { Key = "Bearer $PATH" }', "write ${PATH}"),
        ('url = "${NOT_SET}"', "needs the variable NOT_SET"),
        ('url = ""', "must not be empty"),
        ('command = " "', "must not be empty"),
        ('command = "cat"\nheaders = { a = "b" }', "applies only to an agent with url"),
        ('command = "cat"\nready = "http://x/"', "needs start"),
        ('command = "cat"\nresponse = { output = "a[" }', "broken JMESPath"),
        ('url = "http://x/"\nrequest = { q = "input" }', "the agent would get no case"),
        ('url = "http://x/"\nheaders = { "a b" = "c" }', "HTTP forbids"),
        ('command = "cat"\nwatch.x = {}', "exactly one of files, mcp, command"),
        ('command = "cat"\nwatch.x = { files = [] }', "must not be empty"),
        ('command = "cat"\nwatch.x = { mcp = "" }', "must not be empty"),
        ('chat = "gpt-4o"', "as anthropic:MODEL or openai:MODEL"),
    ],
)
def test_an_agent_that_cannot_work_is_refused(project, text, cause):
    project.settings(f"[agents.a]\n{text}\n")

    assert cause in project.refusal("run")


@pytest.mark.parametrize(
    "option", ["--repeats=0", "--concurrency=0", "--timeout=0", "--timeout=nan", "--max-cost=-1"]
)
def test_an_option_out_of_range_is_refused(project, agent, option):
    assert option.partition("=")[0] in project.refusal("run", option)


def test_the_run_table_gives_defaults_and_an_option_overrides_them(project, agent):
    assert project.json("run")["trials"] == 3
    project.settings("\ufeff[run]\r\nrepeats = 2\r\n")

    assert project.json("run")["trials"] == 2
    assert project.json("run", "--repeats", 1)["trials"] == 1


def test_settings_are_found_from_a_folder_below(project, monkeypatch):
    project.settings('[agents.a]\ncommand = "cat answer"')
    project.write("answer", "ok")
    monkeypatch.chdir(project.write("app/deep/file", "").parent)

    project.cli("run", code=0)

    assert (project.root / "evals/results.db").exists()


def test_several_agents_must_be_picked_and_each_makes_a_run(project):
    project.settings('[agents.old]\ncommand = "echo no"\n[agents.new]\ncommand = "echo ok"')
    assert "which agent? Pick with --agent: old, new" in project.refusal("run")
    assert 'did you mean "new"?' in project.refusal("run", "--agent", "neww")

    runs = project.json("run", "--agent", "old", "--agent", "new", code=1)["runs"]

    assert [(run["agent"], run["passed"]) for run in runs] == [("old", 0), ("new", 3)]
    assert project.json("show", "latest:new")["run_id"] == runs[1]["run_id"]


def test_check_calls_nothing_unless_asked_and_then_stores_nothing(project, agent):
    assert project.cli("check", code=0).stdout.startswith("ok: 1 case")
    assert not agent.requests
    agent.answer = lambda request: {"answer": "ok"}

    shown = project.cli("check", "--call", code=3).stdout

    assert '| {"answer": "ok"}' in shown
    assert "set response.output" in shown
    assert not (project.root / "evals/results.db").exists()


def test_check_finds_a_watched_pattern_that_matches_nothing(project):
    project.cases({"id": "a", "input": "x", "must_include": "x"})
    project.settings('[agents.a]\ncommand = "cat"\nwatch.prompt = { files = "promt.md" }')

    assert 'no file matches "promt.md"' in project.refusal("check")


def test_an_argument_that_is_not_utf8_is_refused(project):
    project.cases({"id": "a", "input": "x", "must_include": "x"})

    process = project.spawn("run", "--agent", "cmd:echo caf\udce9")

    assert "not UTF-8" in process.communicate(timeout=60)[1]
    assert process.returncode == 2
