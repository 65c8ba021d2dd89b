"""`history`, with MTBF and MTTR."""

import pytest

from servers import model, reply
from shop import FAIL, PASS, Shop

DAY = 86_400


@pytest.fixture
def daily(project, agent, monkeypatch):
    """Runs one case once a day, with a pass or a fail for each letter. Returns its story."""
    shop, days = Shop(project, agent, 1), iter(range(1, 29))

    def run(letters):
        for letter in letters:
            today = f"2026-02-{next(days):02}T09:00:00.000Z"
            monkeypatch.setattr("trialbook.engine.session.now", lambda today=today: today)
            shop.answers(0, PASS if letter == "P" else FAIL)
            project.cli("run", "--repeats", 1)
        return project.json("history", "c0", code=0)

    run.shop = shop
    return run


def test_the_worked_mttr(project, daily):
    mttr = daily("PFFPFPF")["reliability"]["mttr"]

    assert [episode["seconds"] / DAY for episode in mttr["closed"]] == [2, 1]
    assert (mttr["mean_seconds"] / DAY, mttr["mean_runs"], len(mttr["open"])) == (1.5, 1.5, 1)
    assert "MTTR 1.5 days or 1.5 runs" in project.cli("history", "c0").stdout


def test_loosening_a_case_is_no_repair(project, daily):
    daily("PF")
    daily.shop.cases[0]["must_include"] = "o"
    daily.shop.save()
    project.cli("grade", code=0)

    story = daily("F")

    assert (story["reliability"]["mttr"]["closed"], story["reliability"]["mttr"]["edited"]) == (
        [],
        1,
    )


def test_a_pass_on_another_branch_is_no_repair(project, daily):
    project.commit()
    daily("F")
    project.git("switch", "-c", "fix")

    assert daily("P")["reliability"]["mttr"]["open"][0]["git_branch"] == "main"


def test_the_worked_mtbf_leaves_out_the_errors_of_the_judge(project, agent, provider):
    shop = Shop(project, agent, 1)
    shop.answers(0, *[reply("ok", *"a" * 12)] * 4, reply("no", *"a" * 12))
    project.cli("run", "--repeats", 10)
    shop.cases[0]["rubric"] = "It is polite."
    shop.save()
    provider.answer = model(lambda body: "prose")
    project.cli("run", "--repeats", 1, "--judge-cheap", "openai:a", "--judge-strict", "openai:b")

    mtbf = project.json("history", "c0")["reliability"]["mtbf"]

    assert mtbf == {"trials": 10, "failures": 2, "ungraded": 1, "in_trials": 5, "in_steps": 60}


def test_with_no_failure_there_is_no_mtbf(project, daily):
    assert daily("PP")["reliability"]["mtbf"]["in_trials"] is None
    assert "none in 2 trials" in project.cli("history", "c0").stdout


def test_marks_show_what_changed_and_a_trend_keeps_to_the_same_cases(project, agent):
    shop = Shop(project, agent, 2)
    project.settings('[agents.a]\nurl = "${AGENT_URL}"\nwatch.prompt.files = "prompt.md"')
    project.write("prompt.md", "one")
    project.cli("run", "--model", "m1")
    project.cli("run", "--model", "m2")
    project.write("prompt.md", "two")
    shop.answers(1, FAIL)
    project.cli("run", "--model", "m2")
    project.cli("run", "--model", "m2", "--case", "c0")

    history = project.json("history", code=0)

    assert [run["changed"] for run in history["runs"]] == [["cases"], ["prompt"], ["model"], []]
    assert [trend["pass_rates"] for trend in history["trends"]] == [[1, 1, 0.5]]
    assert project.json("history", "--limit", 2)["runs"][1]["changed"] == ["prompt"]
    assert project.json("history", "c0")["runs"][0]["changed"] == []
    assert "missing phrase: ok" in project.cli("history", "c1").stdout
    assert 'unknown case "c9"' in project.refusal("history", "c9")
