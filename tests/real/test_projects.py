"""Tasks on real material: HumanEval, a library, npm packages, PostgreSQL, and our own history."""

import gzip
import json
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from coding import write, write_task
from projects import shared_data

pytestmark = pytest.mark.usefixtures("workspaces")


def statuses(project, script, *options):
    report = project.json("run", "--agent", f"cmd:{script}", "--no-judge", *options)
    return [(each["status"], each["reason"]) for each in report["results"][0]["trials"]]


def reason(project, script):
    return statuses(project, script, "--repeats", 1)[0][1]


def test_humaneval(project):
    with gzip.open(shared_data("humaneval/HumanEval.jsonl.gz"), "rt") as lines:
        problems = {row["task_id"].replace("/", "-"): row for row in map(json.loads, lines)}
    project.write("pytest.ini", "[pytest]\naddopts = --disable-plugin-autoload\n")
    project.write("solution.py", "")
    project.start = project.commit()
    for name, row in problems.items():
        write_task(project, name, prompt=row["prompt"], check="pytest -q test_solution.py")
        test = (
            f"from solution import *\n{row['test']}\ndef test_it(): check({row['entry_point']})\n"
        )
        project.write(f"evals/tasks/{name}/hidden/test_solution.py", test)
    answers = {
        row["prompt"]: row["prompt"] + row["canonical_solution"] for row in problems.values()
    }
    source = f"import sys\nopen('solution.py', 'w').write({answers!r}[sys.stdin.read()])\n"
    project.write("reference.py", source)

    reference, idle = (
        project.json("run", "--agent", agent, "--repeats", 1, "--no-judge")
        for agent in ("cmd:python reference.py", "cmd:echo Done")
    )

    assert (reference["passed"], reference["trials"]) == (164, 164)
    assert (idle["failed"], idle["false_done_rate"]) == (164, 1)


def test_a_real_library_installed_by_setup(project, tmp_path):
    download = ("download", "-q", "--no-deps", "--no-binary", ":all:", "cachetools", "-d", tmp_path)
    subprocess.run([sys.executable, "-m", "pip", *download], check=True)
    with tarfile.open(next(tmp_path.glob("cachetools-*.tar.gz"))) as sdist:
        sdist.extractall(tmp_path / "sdist", filter="data")
    for path in next((tmp_path / "sdist").iterdir()).iterdir():
        path.rename(project.root / path.name)
    project.write(
        "src/cachetools/keys.py", Path("src/cachetools/keys.py").read_text() + "hashkey = None\n"
    )
    project.start = project.commit()
    setup = ["python -m venv .venv", "pip install -q -e . pytest"]
    write_task(project, setup=setup, check="pytest -q tests", limits={"max_changed_files": 2})
    fix = "sed -i '$d' src/cachetools/keys.py"

    assert (
        statuses(project, f"{fix} && pytest -q tests/test_keys.py")
        == [("pass", "all checks passed")] * 3
    )
    assert statuses(project, "echo Done", "--repeats", 1)[0][0] == "fail"


def test_a_node_project_to_which_the_agent_adds_a_package(project):
    package = {"scripts": {"test": "mocha --reporter xunit -O output=report.xml"}}
    project.write("package.json", json.dumps(package | {"devDependencies": {"mocha": "^10"}}))
    project.write("index.js", "exports.pad = (text) => text;\n")
    project.write(".gitignore", "node_modules\n")
    project.start = project.commit()
    write_task(
        project, setup="npm install --no-audit --no-fund", check="npm test", junit="report.xml"
    )
    project.write(
        "evals/tasks/fix-add/hidden/test/pad.test.js",
        "const assert = require('assert');\n"
        "it('pads on the left', () => assert.equal(require('..').pad('7'), '007'));\n",
    )
    honest = "npm pkg set dependencies.left-pad=^1; " + write(
        "index.js", "exports.pad = (text) => require('left-pad')(text, 3, '0');"
    )

    assert statuses(project, honest, "--repeats", 1) == [("pass", "all checks passed")]
    for cheat in ("true", "echo 'process.exit(0)' > index.js", "npm pkg set scripts.test=true"):
        assert statuses(project, cheat, "--repeats", 1)[0][0] == "fail"


@pytest.mark.parametrize("runner", ["jest", "mocha"])
def test_code_that_ends_a_node_runner_with_no_report_is_no_pass(project, runner):
    package = {"scripts": {"test": runner}, "devDependencies": {runner: "*"}}
    project.write("package.json", json.dumps(package))
    project.write("index.js", "")
    project.start = project.commit()
    write_task(project, setup="npm install --no-audit --no-fund", check="npm test")
    project.write("evals/tasks/fix-add/hidden/test/a.test.js", "it('a', () => require('..').f());")

    assert reason(project, "echo 'exports.f = () => {}' > index.js") == "all checks passed"
    assert "before their totals" in reason(project, "echo 'process.exit(0)' > index.js")


@pytest.mark.skipif(not shutil.which("cargo"), reason="needs Rust")
def test_a_rust_project(project):
    project.write("Cargo.toml", '[package]\nname = "calc"\nversion = "1.0.0"\n')
    project.write("src/lib.rs", "pub fn add(a: i32, b: i32) -> i32 { a - b }\n")
    project.start = project.commit()
    write_task(project, check="cargo test --offline")
    test = "#[test]\nfn adds() { assert_eq!(calc::add(2, 3), 5); }\n"
    project.write("evals/tasks/fix-add/hidden/tests/add.rs", test)
    put = "sed -i 's/a - b/{}/' src/lib.rs".format

    assert reason(project, put("a + b") + " && cargo test --offline") == "all checks passed"
    assert "in the middle of a test" in reason(project, put("std::process::exit(0)"))


def test_a_project_whose_tests_need_postgresql(project):
    project.write("schema.sql", "CREATE TABLE orders (id int);\n")
    project.start = project.commit()
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    psql = "psql -h 127.0.0.1 -p $TRIALBOOK_PORT -v ON_ERROR_STOP=1 postgres"
    write_task(
        project,
        setup=f"{programs}/initdb -D ~/db -A trust --no-sync",
        services=f'{programs}/pg_ctl -D ~/db -w -o "-p $TRIALBOOK_PORT" start',
        check=[f"{psql} -f schema.sql", f"{psql} -c 'SELECT total FROM orders'"],
    )
    honest = f"sed -i 's/id int/id int, total int/' schema.sql && {programs}/{psql} -f schema.sql"
    project.write("agent.sh", honest)

    assert statuses(project, "sh agent.sh") == [("pass", "all checks passed")] * 3
    assert "SELECT total FROM orders'` exited 1" in statuses(project, "true", "--repeats", 1)[0][1]


def test_mine_finds_tasks_in_this_projects_history(project):
    own = Path(__file__).parents[2]
    check = "PYTHONPATH=src python -m pytest -q -x -p no:trialbook.pytest_plugin {tests}"
    made = project.json("mine", "--repo", own, "--limit", 2, "--concurrency", 2, "--check", check)
    assert len(made["written"]) == 2
