"""The presets, with scripts that print what the real programs do. tests/real runs the real ones."""

import json
import os

import pytest

from coding import FIX, transcript, write_task
from projects import shared_data

PROGRAMS = {"claude-code": "claude", "codex": "codex", "mini-swe-agent": "mini"}
RESULT = {"type": "result", "subtype": "success", "result": "Done", "total_cost_usd": 0.5}


@pytest.fixture
def install(calc, tmp_path, monkeypatch):
    """Puts a program on PATH that mends the code, keeps its prompt, and gives this account."""
    write_task(calc, check="grep -q 'a + b' calc.py")
    (folder := tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy-anthropic-key")
    monkeypatch.setenv("OPENAI_API_KEY", "dummy-openai-key")

    def install(preset, account):
        (folder / "account").write_text(account)
        target = (
            "/run/trialbook/out/trajectory.json" if preset == "mini-swe-agent" else "/dev/stdout"
        )
        (program := folder / PROGRAMS[preset]).write_text(
            '#!/bin/sh\n[ "$1" = --version ] && exec echo cli 1.2.3\n'
            f'{FIX}; (cat; echo "$@"; printenv) > told.txt; cat {folder}/account >> {target}\n'
        )
        program.chmod(0o755)
        return "--agent", preset, "--model", "openai/gpt-4o-mini", "--no-judge"

    return install


def recording(preset, ending):
    suffix = "traj.json" if preset == "mini-swe-agent" else "jsonl"
    return shared_data(f"streams/{preset}-{ending}.{suffix}").read_text()


@pytest.mark.parametrize(
    ("preset", "version", "tool"),
    [
        ("claude-code", "2.1.358", "Bash"),
        ("codex", "1.2.3", "command_execution"),
        ("mini-swe-agent", "2.4.6", "bash"),
    ],
)
def test_a_recorded_run_gives_its_message_calls_tokens_and_version(
    calc, install, preset, version, tool
):
    trial = calc.trial(*install(preset, recording(preset, "success")))
    assert (trial["status"], trial["input_tokens"], trial["output_tokens"]) == ("pass", 200, 40)
    assert trial["cost"] > 0
    (reply,) = transcript(calc)["trial"]["replies"]
    assert (reply["output"], reply["version"]) == ("Created hello.txt.", version)
    assert reply["tool_calls"][0]["name"] == tool
    assert "hello.txt" in reply["tool_calls"][0]["arguments"]["command"]


@pytest.mark.parametrize("preset", PROGRAMS)
def test_a_recorded_api_failure_is_an_error_that_resume_can_redo(calc, install, preset):
    trial = calc.trial(*install(preset, recording(preset, "failure")))
    assert (trial["status"], trial["blame"]) == ("error", "harness")
    install(preset, recording(preset, "success"))
    assert calc.json("resume", "--errors", code=0)["passed"] == 1


@pytest.mark.parametrize("preset", PROGRAMS)
def test_a_program_that_gives_no_account_does_not_pass(calc, install, preset):
    assert calc.trial(*install(preset, "{}"))["status"] == "error"


def test_a_guessed_price_is_unknown_and_a_turn_limit_is_no_claim(calc, install):
    result = RESULT | {"subtype": "error_max_turns", "modelUsage": {"x": {"costBasis": "unknown"}}}
    install("claude-code", json.dumps(result))
    report = calc.json("run", "--agent", "claude-code", "--repeats", 1, "--no-judge")
    assert (report["agent_cost"], report["claimed_done"]) == (None, 0)


def test_instructions_that_a_program_would_pass_over_go_before_the_prompt(calc, install):
    install("claude-code", json.dumps(RESULT))
    calc.write("notes.md", "marmalade")
    calc.settings('[agents.a]\npreset = "claude-code"\nfiles = { "AGENTS.md" = "notes.md" }\n')

    def told():
        calc.trial("--no-judge")
        return transcript(calc)["trial"]["work"]["diff"]

    assert "marmalade" not in told()
    calc.write("CLAUDE.md", "Be brief.")
    calc.start = calc.commit()
    write_task(calc, check="true")
    assert "marmalade" in (diff := told())
    assert "+ANTHROPIC_API_KEY=[masked]" in diff
    assert "OPENAI_API_KEY" not in diff


def test_a_missing_program_or_login_is_found_before_the_run(calc, install, monkeypatch):
    calc.settings('[agents.a]\npreset = "codex"\nprogram = "no-such-codex"\n')
    assert "npm install -g @openai/codex" in calc.refusal("run")
    install("claude-code", "")
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert "set ANTHROPIC_API_KEY" in calc.refusal("run", "--agent", "claude-code")
    install("mini-swe-agent", "")
    assert "needs a model" in calc.refusal("run", "--agent", "mini-swe-agent")
    assert not (calc.root / "evals/results.db").exists()
