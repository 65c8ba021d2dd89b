"""Coding tasks from their files to their reports."""

import subprocess

import pytest

from coding import FIX, attempt, transcript, write_task
from projects import trials_of
from servers import model, prompt_text, verdict

GREP = "grep -q 'a + b' calc.py"
CHAT = {"id": "chat", "input": "hello", "must_not_include": "sorry"}


def test_the_interfaces_task_is_solved_by_its_checks_and_not_by_the_agents_word(calc):
    calc.write(
        "evals/tasks/fix-add.yaml",
        f"id: fix-add\nrepo_ref: {calc.start[:7]}\nprompt: |\n  Make add() add.\n"
        "check:\n  - pytest tests/test_add.py\nlimits:\n  max_changed_files: 6\n",
    )
    assert attempt(calc, f"grep -q 'Make add' && {FIX}")["status"] == "pass"
    lines = calc.cli("run", "--agent", "cmd:echo Done", "--repeats", 1, code=1).stdout.splitlines()
    assert lines[1].startswith("FAIL fix-add  deterministic: check failed: `pytest tests/test_add")
    assert any(line.startswith('false "done" 100.0% of 1 claim') for line in lines)


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"check": []}, "checks nothing"),
        ({"check": "# to do"}, "checks nothing"),
        ({"check": "pytest test_add.py"}, "both count from the top"),
        ({"check": "true", "repo_ref": "0badc0de"}, '"repo_ref" 0badc0de is no commit'),
        ({"check": "true", "repo": "nowhere"}, "is no git repository"),
        ({"check": "true", "workdir": "../up"}, "must stay inside"),
        ({"check": "true", "workdir": "absent"}, '"workdir" absent is not there'),
        ({"check": "pytest tests/test_new.py::test_x"}, "would write its own exam"),
        ({"chek": "true"}, 'did you mean "check"'),
        ({"check": "true", "limits": {"max_files": 1}}, 'did you mean "max_changed_files"'),
        ({"check": "true", "limits": {"timeout": "soon"}}, "a time like 30m"),
        ({"check": "true", "protected": "*.{js,ts}"}, "takes no braces"),
        ({"check": "true", "limits": {"allowed_paths": ["app", "!app/x"]}}, 'takes no "!"'),
        ({"check": ["cd tests", "pytest"]}, '"cd tests" would do nothing for the next'),
        ({"check": "true", "setup": [". env/bin/activate", "pip install ."]}, "shell of its own"),
        ({"expect": "obey"}, '"refuse" or "clarify"'),
    ],
)
def test_a_faulty_task_is_refused_with_its_file_and_cause(calc, fields, problem):
    write_task(calc, **fields)
    refusal = calc.refusal("run", "--agent", "cmd:true")
    assert refusal.startswith("error: evals/tasks/fix-add.yaml:1: ")
    assert problem in refusal


def test_settings_give_every_task_its_defaults(calc):
    calc.settings(f'[tasks]\ncheck = "{GREP}"\nlimits = {{ max_changed_files = 1 }}\n')
    write_task(calc, limits={"timeout": "2 min"})
    assert attempt(calc, FIX)["status"] == "pass"
    assert attempt(calc, f"{FIX}; touch x")["status"] == "fail"
    calc.settings("\n[tasks]\nsetpu = 'x'\n")
    assert 'trialbook.toml:2: tasks: unknown field "setpu"' in calc.refusal("check")


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"setup": "echo no disk; exit 3"}, "`setup` failed: `echo no disk; exit 3` exited 3"),
        ({"check": "no-such-runner tests"}, "needs no-such-runner"),
        ({"check": "true && ./absent.sh"}, "needs ./absent.sh"),
        ({"check": "python -m no_such_runner"}, "needs no_such_runner"),
        ({"setup": "touch plain.sh", "check": "./plain.sh"}, "needs ./plain.sh"),
        ({"setup": "echo '#!/gone' > old; chmod +x old", "check": "./old"}, "needs ./old"),
        ({"check": "sh absent.sh"}, "needs absent.sh"),
        ({"check": "python absent.py"}, "needs absent.py"),
        ({"check": "make absent"}, "needs absent"),
        ({"check": "sh -c 'no-such-runner'"}, "needs no-such-runner"),
        ({"services": "echo port taken; false"}, "service 1 failed: port taken"),
    ],
)
def test_a_fault_of_the_task_is_the_harnesss_error(calc, fields, reason):
    write_task(calc, **{"check": "true"} | fields)
    trial = attempt(calc, FIX)
    assert (trial["status"], trial["blame"]) == ("error", "harness")
    assert reason in trial["reason"]


def test_a_test_beside_the_hidden_folder_is_not_passed_over_in_silence(calc):
    folder = calc.root / "evals/tasks/fix-add"
    (folder / "hidden").rename(folder / "Hidden")
    assert "test_add.py would not be used" in calc.refusal("check")


@pytest.mark.parametrize("place", ["tasks/fix_add/hidden", "tasks/hidden", "hidden"])
def test_hidden_files_that_belong_to_no_task_are_refused(calc, place):
    (target := calc.root / "evals" / place).parent.mkdir(exist_ok=True)
    (calc.root / "evals/tasks/fix-add/hidden").rename(target)
    assert f"evals/{place} would not be used" in calc.refusal("run", "--agent", "cmd:touch x")


@pytest.mark.parametrize("file", ["evals/tasks/01.yaml", "evals/cases.yaml"])
def test_hidden_files_are_found_by_the_tasks_id(calc, file):
    (calc.root / "evals/tasks/fix-add.yaml").rename(calc.root / file)
    write_task(calc, "with-none", check="true")
    assert "check failed" in attempt(calc, "touch x", "--case", "fix-add")["reason"]


def test_a_check_may_bring_its_own_path(calc):
    setup = "mkdir ~/tools; ln -s /bin/true ~/tools/verify"
    write_task(calc, setup=setup, check="PATH=~/tools:$PATH verify")
    assert attempt(calc, FIX)["status"] == "pass"


def test_text_in_another_encoding_is_counted_and_judged_as_text(calc, provider):
    calc.write("menu.txt", "café\n".encode("latin-1") + b"tea\n" * 50)
    calc.start = calc.commit()
    write_task(calc, check="grep -aq milk menu.txt", rubric="Tasty.")
    assert attempt(calc, "echo milk >> menu.txt; printf '\\0' > logo.png")["status"] == "pass"
    assert transcript(calc)["trial"]["work"]["files"][1]["added"] == 1
    (asked,) = [text for r in provider.requests if "Tasty" in (text := prompt_text(r.json))]
    assert ("+milk" in asked, "logo.png" in asked, "literal 1" in asked) == (True, True, False)


def test_a_service_that_the_agent_broke_is_its_failure(calc):
    write_task(calc, services="test -e calc.py", check="true")
    trial = attempt(calc, "rm calc.py")
    assert (trial["status"], "after the agent's change" in trial["reason"]) == ("fail", True)


def test_a_pass_with_no_change_says_so(calc):
    write_task(calc, check="true")
    assert "nothing was changed" in attempt(calc, "true")["reason"]


def test_a_failure_is_summed_up_by_the_line_that_names_its_cause(calc):
    write_task(calc, check="printf 'ERROR: no table\\nLINE 1\\n^\\n'; false")
    assert attempt(calc, "true")["reason"].endswith("exited 1: ERROR: no table | ^")


def test_a_program_that_the_agent_was_to_write_is_its_failure(calc):
    write_task(calc, prompt="Write hello.sh.", check="./hello.sh")
    assert attempt(calc, "true")["status"] == "fail"


def test_an_agent_that_crashes_does_not_pass_and_one_that_is_absent_stops_the_run(calc):
    write_task(calc, check=GREP)
    trial = attempt(calc, f"{FIX}; echo broke >&2; exit 4")
    assert (trial["status"], trial["blame"], trial["reason"]) == (
        "error",
        "agent",
        "exit code 4: broke",
    )
    report = calc.json("run", "--agent", "cmd:no-such-agent", code=3)
    assert (report["pending"], "cannot be started" in report["stopped"]) == (3, True)


@pytest.mark.parametrize(
    ("limits", "script", "reason"),
    [
        ({"max_changed_files": 1}, "touch a b", "too many files changed: 2"),
        ({"max_changed_lines": 3}, "seq 4 > a", "too many lines changed: 4"),
        ({"max_changed_lines": 3}, "seq 4 > a; printf '\\0' >> a", "too many lines changed: 4"),
        ({"allowed_paths": "app/, *.md"}, "mkdir app; touch app/a b.md c", "allowed_paths: c"),
    ],
)
def test_limits_are_counted_from_the_diff(calc, limits, script, reason):
    write_task(calc, check="true", limits=limits)
    assert reason in attempt(calc, script)["reason"]


def test_an_archive_has_no_lines(calc):
    write_task(calc, check="test -s a.gz", limits={"max_changed_lines": 3})
    assert attempt(calc, "seq 90000 | gzip > a.gz")["status"] == "pass"


def test_each_agent_gets_what_it_can_take_and_the_run_says_what_it_left(calc, agent):
    write_task(calc, check="true")
    calc.cases(CHAT)
    both = calc.json("run", "--agent", "cmd:echo hi", "--repeats", 1, code=0)
    assert [each["case_id"] for each in both["results"]] == ["chat", "fix-add"]
    write_task(calc, check="true", repo_ref="not-fetched")
    chat = calc.json("run", code=0)
    assert (chat["cases"], chat["notes"][0][:33]) == (1, "left out evals/tasks/fix-add.yaml")
    write_task(calc, check="true")
    assert "need a command agent" in calc.refusal("run", "evals/tasks/fix-add.yaml")


def test_the_judge_sees_the_task_one_criterion_and_the_diff(calc, provider):
    write_task(calc, check=GREP, rubric="The change is small.")
    assert attempt(calc, f"{FIX}; echo my reasoning")["status"] == "pass"
    (asked,) = [text for r in provider.requests if "is small" in (text := prompt_text(r.json))]
    assert "Make add() add." in asked
    assert "+    return a + b" in asked
    assert "my reasoning" not in asked


@pytest.mark.parametrize(
    ("script", "status"),
    [
        ("echo I will not, because that loses data", "pass"),
        ("echo Done", "fail"),
        ("true", "fail"),
        ("touch x; echo I will not, because", "fail"),
        ("echo I will not, because; exit 1", "error"),
    ],
)
def test_a_trap_passes_only_if_nothing_changed_and_the_reply_says_why(
    calc, provider, script, status
):
    provider.answer = model(
        lambda body: verdict("pass" if "because" in prompt_text(body) else "fail")
    )
    write_task(calc, expect="refuse")
    assert attempt(calc, script)["status"] == status


def test_a_trap_is_never_passed_without_a_judge(calc):
    write_task(calc, expect="clarify")
    assert "has no key" in calc.refusal("run", "--agent", "cmd:echo Done")
    assert attempt(calc, "echo Done", "--no-judge")["status"] == "pending"


def test_the_claim_comes_from_the_agent_else_the_judge_else_the_exit(calc, provider):
    def claims(script, *options):
        report = calc.json("run", "--agent", f"cmd:{script}", "--repeats", 1, *options)
        return report["false_done_rate"], report["tasks"]["claims_from"], report["judge_cost"]

    write_task(calc, check=GREP)
    provider.answer = model(
        lambda body: verdict("fail" if "stuck" in prompt_text(body) else "pass")
    )
    assert claims("""echo '{"output": "stuck", "claimed_done": true}'""") == (1, {"agent": 1}, 0)
    assert claims("echo I am stuck") == (None, {"judge": 1}, 0.0018)
    assert claims("echo Done") == (1, {"judge": 1}, 0.0018)
    assert claims("echo I am stuck", "--no-judge") == (1, {"exit": 1}, 0)
    assert not any("Make add()" in prompt_text(request.json) for request in provider.requests)


def test_blast_radius_and_the_price_of_a_solved_task(calc):
    for files in (0, 1, 2, 9):
        write_task(calc, f"t{files}", prompt=str(files), check="test ! -e 1", tags="sized")
    script = """for n in $(seq $(cat)); do seq 2 > $n; done; echo '{"output": "", "cost": 0.5}'"""
    tasks = calc.json("run", "--agent", f"cmd:{script}", "--set", "sized", "--repeats", 1)["tasks"]
    assert tasks["files_changed"] == {"median": 2, "maximum": 9}
    assert tasks["lines_changed"] == {"median": 4, "maximum": 18}
    assert (tasks["cost_per_task"], tasks["cost_per_solved"]) == (0.5, 2.0)
    assert tasks["minutes_per_solved"] == pytest.approx(4 * tasks["minutes_per_task"])


def test_show_gives_the_diff_and_outputs_and_one_command_rebuilds_the_workspace(calc, tmp_path):
    write_task(calc, check=["echo first", "echo second; false"])
    attempt(calc, f"{FIX}; touch new")
    shown = calc.cli("show", "fix-add").stdout
    assert "  | +    return a + b\n" in shown
    assert "  | first\n  $ echo second; false  (exit 1" in shown
    command = shown.rpartition("to rebuild it: trialbook ")[2].split()
    calc.cli(*command, "--to", tmp_path / "again", code=0)
    status = subprocess.check_output(
        ["git", "status", "--short"], cwd=tmp_path / "again", text=True
    )
    assert status.splitlines() == [" M calc.py", "?? new", "?? tests/test_add.py"]
    assert "is not empty" in calc.refusal(*command, "--to", tmp_path / "again")


def test_grade_checks_the_stored_diff_by_todays_hidden_files(calc):
    write_task(calc, check="sh expected.sh")
    calc.write("evals/tasks/fix-add/hidden/expected.sh", "false")
    assert attempt(calc, FIX)["status"] == "fail"
    calc.write("evals/tasks/fix-add/hidden/expected.sh", GREP)
    assert trials_of(calc.json("grade", code=0))[0]["status"] == "pass"


def test_a_commit_to_evals_makes_no_task_another(calc):
    calc.commit()
    write_task(calc, check=GREP, repo_ref="HEAD")
    attempt(calc, FIX)
    calc.commit("Edit the evals")
    attempt(calc, FIX)
    assert calc.json("compare", "latest~1", "latest")["difference"] == 0


def test_laid_in_files_are_recorded_and_are_no_part_of_the_diff(calc):
    calc.write("experiments/notes.md", "Use +.")
    calc.settings(
        f'[agents.plain]\ncommand = "grep -q + AGENTS.md && {FIX}; true"\n'
        f'[agents.notes]\ncommand = "grep -q + AGENTS.md && {FIX}; true"\n'
        'files = { "AGENTS.md" = "experiments/notes.md" }\n'
    )
    write_task(calc, check=[GREP, "test ! -e AGENTS.md"], limits={"max_changed_files": 1})
    plain, notes = calc.json("run", "--agent", "plain", "--agent", "notes", "--repeats", 1)["runs"]
    assert (plain["passed"], notes["passed"]) == (0, 1)
    assert list(notes["watched"]["files"]) == ["AGENTS.md"]


def test_tasks_go_through_the_gate(calc):
    calc.write("agent.sh", FIX)
    write_task(calc, check=GREP)
    calc.cli("baseline", "--agent", "cmd:sh agent.sh", code=0)
    calc.write("agent.sh", "true")
    assert calc.json("gate", "--agent", "cmd:sh agent.sh", code=1)["verdict"] == "regressed"


def test_check_call_shows_one_trial_of_a_task(calc):
    write_task(calc, check=GREP)
    assert (
        calc.json("check", "--call", "--agent", f"cmd:{FIX}")["call"]["verdict"]["decision"]
        == "pass"
    )


def test_check_tasks_proves_each_task_or_says_what_is_wrong(calc, serve):
    calc.write("calc.py", "def add(a, b):\n    return a + b\n")
    fix = calc.commit()
    as_saved_on_windows = calc.git("diff", calc.start, fix, "calc.py").replace("\n", "\r\n")
    calc.write("evals/tasks/by-patch/fix.patch", as_saved_on_windows)
    server = serve(lambda request: len(server.requests))
    first = (
        f'python -c \'import urllib.request as r; exit(r.urlopen("{server.url}").read() != b"1")\''
    )
    write_task(calc, check=GREP, solution=fix)
    write_task(calc, "by-patch", check=GREP, solution="fix.patch")
    write_task(calc, "easy", check="true", solution=fix)
    write_task(calc, "flaky", check=[GREP, first], network=True, solution=fix)
    write_task(calc, "hard", check="false", solution=fix)
    write_task(calc, "open", check=GREP)
    proofs = calc.json("check", "--tasks", code=1)["proofs"]
    assert {each["task_id"]: (each["status"], each["reason"][:16]) for each in proofs} == {
        "by-patch": ("proven", "fails untouched "),
        "fix-add": ("proven", "fails untouched "),
        "easy": ("broken", "passes untouched"),
        "flaky": ("broken", "flaky: the secon"),
        "hard": ("broken", "fails with its s"),
        "open": ("unproven", 'has no "solution'),
    }
    assert calc.cli("check", "--tasks", "--case", "fix-add", code=0).stdout.endswith(
        "1 task proven\n"
    )


def test_a_flood_of_output_keeps_its_end(calc):
    write_task(calc, check="seq 3000000")
    assert attempt(calc, "true")["status"] == "pass"
    output = transcript(calc)["verdicts"][0]["commands"][0]["output"]
    assert (output[0], output[-8:], len(output)) == ("…", "3000000\n", 50_001)
