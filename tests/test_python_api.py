import asyncio
import json
import pickle
import subprocess
import sys

import msgspec
import pytest

import trialbook
from projects import numbered


async def echo(question):
    return question


def test_the_result_has_the_names_of_the_json(project):
    run = trialbook.run(numbered(2, must_equal="q0"), agent=echo, repeats=2)

    assert (run.cases, run.passed_cases, run.pass_pow_k, run.exit_code) == (
        2,
        1,
        {1: 0.5, 2: 0.5},
        1,
    )
    assert json.loads(msgspec.json.encode(run)) == project.json("show")
    assert trialbook.show(run.run_id) == run
    assert trialbook.sql("SELECT sum(passed) AS n FROM results") == [{"n": 1}]
    assert trialbook.transcripts("c1").transcripts[0].trial.output == "q1"
    assert trialbook.grade(suite=numbered(2, must_include="q")).passed == 4


def test_a_suite_is_a_path_a_dict_a_case_or_a_list_of_them(project):
    path = project.cases(*numbered(1, must_include="q"))
    as_dict = {"id": "dict", "input": "q", "must_include": "q"}
    as_case = trialbook.Case("case", input="q", must_include=("q",))

    for suite, cases in [(None, 1), (path, 1), (as_dict, 1), ([str(path), as_dict, as_case], 3)]:
        assert trialbook.run(suite, agent=echo).passed_cases == cases


@pytest.mark.parametrize(
    ("suite", "cause"),
    [([], "no cases"), ([{"id": "a", "input": "x"}], "checks nothing"), ([object()], "JSON data")],
)
def test_a_wrong_suite_raises_before_any_call(project, agent, suite, cause):
    with pytest.raises(trialbook.UsageError, match=cause):
        trialbook.run(suite)

    assert not agent.requests


def test_both_forms_work_inside_a_running_loop(project, agent, provider):
    cases = numbered(2, rubric="x")

    async def notebook_cell():
        with pytest.raises(trialbook.UsageError):
            trialbook.run(cases, repeats=0)
        return trialbook.run(cases), *await asyncio.gather(*(trialbook.arun(cases) for _ in "ab"))

    assert [run.passed for run in asyncio.run(notebook_cell())] == [6, 6, 6]


def test_a_cancelled_run_keeps_its_trials_and_can_be_resumed(project):
    calls = []

    async def answer(question):
        calls.append(question)
        if len(calls) == 3:
            running.cancel()
            await asyncio.sleep(60)
        return "ok"

    async def cancel_and_resume():
        nonlocal running
        running = asyncio.create_task(trialbook.arun(numbered(2), agent=answer, concurrency=1))
        await asyncio.wait([running])
        return await trialbook.aresume(agent=answer)

    running = None
    assert (asyncio.run(cancel_and_resume()).passed, len(calls)) == (6, 7)


def test_an_edited_check_is_read_again_in_the_same_process(project):
    cases = numbered(1, check_with="mine:check")
    project.write("mine.py", "def check(output): return 0 < 1")
    assert trialbook.run(cases, agent=echo).passed == 3

    project.write("mine.py", "def check(output): return 0 > 1")

    assert trialbook.grade(suite=cases).failed == 3


def test_every_public_name_exists_and_help_imports_nothing_heavy():
    assert all(getattr(trialbook, name) for name in trialbook.__all__)
    command = [sys.executable, "-X", "importtime", "-m", "trialbook", "--help"]

    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()

    assert "click" in imports
    assert not {"aiohttp", "asyncio", "rich", "sqlite3", "anthropic", "openai"} & set(imports)


def test_every_public_function_goes_by_its_own_name():
    for name in trialbook.__all__:
        public = getattr(trialbook, name)
        assert public.__name__ == name
        assert pickle.loads(pickle.dumps(public)) is public
