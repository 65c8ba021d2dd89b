"""The judge on a real OpenAI-compatible server. For example:

    llama-server -m MODEL.gguf --host 127.0.0.1 --port 8098 -c 2048
    LOCAL_JUDGE_URL=http://127.0.0.1:8098/v1 pytest tests/real/test_local_judge.py

LOCAL_JUDGE_MODEL names the model, for a server that has several. The tests ask only that verdicts
arrive whole, since a small model's opinions are worth nothing.
"""

import json
import os

import pytest

import trialbook

URL = os.environ.get("LOCAL_JUDGE_URL")
MODEL = os.environ.get("LOCAL_JUDGE_MODEL", "local")
CASE = {"id": "capital", "input": "What is the capital of France?", "rubric": "It names Paris."}

pytestmark = pytest.mark.skipif(not URL, reason="set LOCAL_JUDGE_URL to a local model server")


def judge_with(project, max_tokens):
    judge = f'model = "openai:{MODEL}", base_url = "{URL}", temperature = 0, {max_tokens = }'
    project.settings(f"[judge]\ncheap = {{ {judge} }}\nstrict = {{ {judge} }}")
    return trialbook.run(CASE, agent=lambda question: "Paris.", repeats=1)


def test_a_real_server_gives_a_verdict_in_the_schema_which_is_then_cached(project):
    first, second = judge_with(project, 512), judge_with(project, 512)

    (raw,) = trialbook.sql("SELECT raw FROM verdicts WHERE rung IS NOT NULL AND NOT cached")
    assert json.loads(raw["raw"]).keys() == {"reason", "verdict", "confidence"}
    assert (first.errors, first.pending, first.judge_cost) == (0, 0, None)
    assert first.judge.input_tokens > 100
    assert (second.passed, second.judge.verdicts) == (first.passed, 0)


def test_a_verdict_that_the_server_cuts_off_is_the_judges_error(project):
    run = judge_with(project, 3)

    assert run.errors_by_blame == {"judge": 1}
    assert "stopped with length" in run.results[0].worst.reason
