"""The systemd units, the nightly run that they start, and its alert."""

import os
import shlex
import shutil
import subprocess

import pytest

from projects import Project, numbered
from servers import Response, reply

ALERT = 'echo "$TRIALBOOK_OUTCOME $TRIALBOOK_EXIT_CODE 100%" > alert.txt; cat >> alert.txt'


@pytest.fixture
def units(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    return tmp_path / "config/systemd/user"


def settings_in(unit):
    lines = unit.read_text().splitlines()
    return dict(line.split("=", 1) for line in lines if "=" in line and line[0] != "#")


def start(service):
    """Runs a service's command as systemd would, with nothing but its own variables."""
    settings = {name: value.replace("%%", "%") for name, value in settings_in(service).items()}
    with open(settings["EnvironmentFile"]) as keys:  # noqa: PTH123
        pairs = [*shlex.split(settings["Environment"]), *keys.read().splitlines()]
    variables = dict(pair.split("=", 1) for pair in pairs if pair[:1] not in "#")
    return subprocess.run(
        shlex.split(settings["ExecStart"].replace("$$", "$")),
        cwd=settings["WorkingDirectory"],
        env=variables | {"PYTHONPATH": os.environ.get("PYTHONPATH", "")},
        capture_output=True,
        text=True,
    )


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
def test_systemd_accepts_the_units_of_an_awkward_folder(project, units, monkeypatch):
    odd = Project(project.root / 'Café\'s 100% $HOME "evals"')
    odd.cases(*numbered(1, rubric="Kind"))
    monkeypatch.chdir(odd.root)

    printed = odd.cli(
        "install", "timer", "--at", "2:30", "--alert", f"{ALERT}\n\\ ;", code=0
    ).stdout

    files = sorted(units.iterdir())
    done = subprocess.run(["systemd-analyze", "verify", *files], capture_output=True, text=True)
    assert done.returncode == 0 and "trialbook" not in done.stdout + done.stderr
    calendars = [settings_in(each)["OnCalendar"] for each in files if each.suffix == ".timer"]
    assert calendars == ["*-*-01 03:30:00", "*-*-* 02:30:00"]
    assert "fill in AGENT_URL, ANTHROPIC_API_KEY" in printed and "audit.timer" in printed


def test_the_service_alerts_on_a_regression_and_is_quiet_without_one(project, agent, units):
    project.cases(*numbered(20))
    project.cli("baseline", code=0)
    project.cli("install", "timer", "--alert", ALERT, code=0)
    keys = units.parents[1] / "trialbook/trialbook-project.env"
    keys.write_text(keys.read_text().replace("AGENT_URL=", f"AGENT_URL={agent.url}"))
    service, alert = units / "trialbook-project-nightly.service", project.root / "alert.txt"

    assert start(service).returncode == 0
    assert not alert.exists()

    agent.answer = lambda request: reply("$(touch no)" if request.json["input"] == "q7" else "ok")
    done = start(service)
    assert done.returncode == 1
    assert alert.read_text() == f"failed 1 100%\n{done.stdout}"
    assert "regressed" in done.stdout and "c7" in done.stdout
    assert not (project.root / "no").exists()


def test_both_services_offer_the_judge_a_batch(project, agent, provider, units):
    project.cases(*numbered(2, rubric="Kind"))
    project.cli("baseline", "--repeats", 3, code=0)
    project.cli("install", "timer", "--allow-inconclusive", code=0)
    agent.answer = lambda request: reply("Not in the judge's cache")
    directly = provider.answer
    provider.answer = lambda r: Response({}, 404) if "batches" in r.path else directly(r)

    for job in ("nightly", "audit"):
        provider.requests.clear()
        command = settings_in(units / f"trialbook-project-{job}.service")["ExecStart"]

        project.cli(*command.partition(" -m trialbook ")[2].split(), code=0)

        assert provider.requests[0].path.endswith("/batches")


def test_a_draw_is_settled_by_the_gate_and_wakes_nobody(project, agent):
    project.cases(*numbered(8))
    project.cli("baseline", code=0)

    result = project.json("nightly", "--alert", ALERT, code=0)

    assert result["verdict"] == "unchanged" and "was a draw in 24 calls" in result["notes"][-1]
    assert not (project.root / "alert.txt").exists()


def test_no_decision_alerts_too(project, agent):
    project.cases(*numbered(8))
    alert = project.root / "alert.txt"

    project.cli("nightly", "--alert", ALERT, code=2)
    assert alert.read_text().startswith("no decision 2") and "baseline" in alert.read_text()
    assert not agent.requests

    project.cli("baseline", code=0)
    agent.answer = lambda request: Response("who are you?", 401)
    project.cli("nightly", "--alert", ALERT, code=3)
    assert alert.read_text().startswith("no decision 3") and "our key" in alert.read_text()


def test_an_alert_that_fails_is_said_and_changes_no_exit_code(project):
    project.cases(*numbered(1))

    assert "alert command ended with exit code 9" in project.refusal("nightly", "--alert", "exit 9")


def test_keys_are_private_never_copied_and_never_lost(project, provider, units):
    project.cases(*numbered(1))
    project.cli("install", "timer", code=0)
    keys = units.parents[1] / "trialbook/trialbook-project.env"
    keys.write_text("AGENT_URL=http://localhost:1/")
    project.cases(*numbered(1, rubric="Kind"))

    project.cli("install", "timer", code=0)
    project.cli("install", "timer", "--remove", code=0)

    assert keys.read_text().startswith("AGENT_URL=http://localhost:1/\nANTHROPIC_API_KEY=\n")
    assert "dummy" not in keys.read_text() and keys.stat().st_mode & 0o777 == 0o600
    assert not list(units.iterdir())


def test_keys_beside_units_in_the_repository_stay_out_of_git(project):
    project.cases(*numbered(1))
    project.commit()

    project.cli("install", "timer", "--out", "deploy", code=0)

    assert project.git("check-ignore", "deploy/trialbook-project.env")


def test_another_projects_units_are_left_alone(project, units, monkeypatch):
    project.cases(*numbered(1))
    project.cli("install", "timer", code=0)
    namesake = Project(project.root.parent / "elsewhere/project")
    namesake.cases(*numbered(1))
    monkeypatch.chdir(namesake.root)

    assert "--name" in namesake.refusal("install", "timer")
    assert "HH:MM" in namesake.refusal("install", "timer", "--at", "25:00")
    namesake.cli("install", "timer", "--remove", code=0)
    namesake.cli("install", "timer", "--name", "second", code=0)

    assert len(list(units.iterdir())) == 8
