import json
import random
import shlex

import pytest

import trialbook.api.deciding as api
from projects import numbered
from servers import DROP, Response, model, reply, verdict
from shop import FAIL, PASS, Shop


@pytest.fixture
def shop(project, agent):
    shop = Shop(project, agent, 10)
    shop.record()
    return shop


@pytest.fixture
def judged(project, agent, provider):
    shop = Shop(project, agent, 10)
    shop.cases[0]["rubric"] = "It is polite."
    shop.save()
    project.settings('[judge]\ncheap = "openai:small"\nstrict = "openai:large"')
    shop.record()
    return shop.answers(0, *(reply(f"ok {n}") for n in range(99)))  # Not in the verdict cache.


def test_sixty_steady_cases_take_sixty_calls_and_a_broken_one_takes_one_more(project, agent):
    shop = Shop(project, agent, 60)
    shop.record()
    (project.root / "evals/results.db").unlink()  # As in a fresh checkout.

    same = project.json("gate", code=0)
    assert (same["verdict"], same["agent_calls"], shop.calls()) == ("unchanged", 60, 60)

    shop.answers(7, FAIL)
    worse = project.json("gate", code=1)
    assert (worse["verdict"], worse["agent_calls"], shop.calls()) == ("regressed", 61, 61)
    assert (worse["regressed_cases"], worse["improved_cases"]) == (["c7"], [])
    assert worse["difference"] == pytest.approx(-1 / 60)
    assert project.json("history")["runs"][0]["trials"] == 60  # The re-try is in no rate.


def test_one_unlucky_trial_does_not_fail_the_build(project, shop):
    shop.answers(3, FAIL, *[PASS] * 30)

    assert project.json("gate", code=0)["regressed_cases"] == []


def test_a_fresh_checkout_is_told_which_line_of_the_prompt_changed(project, agent):
    shop = Shop(project, agent, 10)
    project.settings('[agents.a]\nurl = "${AGENT_URL}"\nwatch.prompt.files = "prompt.md"')
    project.write("prompt.md", "Be brief.\nRefund double charges.\n")
    project.commit()
    shop.record()
    project.write("prompt.md", "Be brief.\nApologise.\n")
    project.commit()
    (project.root / "evals/results.db").unlink()
    shop.answers(2, FAIL)

    printed = project.cli("gate", code=1).stdout

    assert "FAIL c2  5/5 -> 0/" in printed
    assert "only one thing differs: prompt" in printed
    assert "| -Refund double charges.\n    | +Apologise." in printed


def test_with_no_baseline_it_says_how_to_make_one(project, agent):
    Shop(project, agent, 3)

    assert "record one with `trialbook baseline`" in project.refusal("gate")
    assert not agent.requests


def test_a_new_case_must_pass_three_times_or_be_accepted(project, shop):
    shop.cases = numbered(11)
    shop.save()
    passing = project.json("gate", code=0)
    assert passing["new_cases"] == ["c10"]
    assert passing["results"][10]["trials"] == 3

    shop.answers(10, PASS, PASS, FAIL)
    assert "FAIL c10  new, 2/3" in project.cli("gate", "--allow-inconclusive", code=1).stdout

    shop.answers(10, FAIL).record()
    assert project.json("gate", code=0)["unguarded_cases"] == ["c10"]


@pytest.mark.parametrize(
    ("weaken", "told"),
    [
        (lambda cases: cases.pop(4), "removed since the baseline: c4"),
        (lambda cases: cases[4].update(must_include="o"), "edited since the baseline: c4"),
        (lambda cases: cases[4].update(input="easier"), "edited since the baseline: c4"),
        (lambda cases: cases[4].update(id="other"), "removed since the baseline: c4"),
        (lambda cases: cases[4].pop("tags"), "taken out of the set smoke since the baseline: c4"),
    ],
)
def test_a_weakened_suite_must_show_in_the_baseline(project, agent, weaken, told):
    shop = Shop(project, agent, 8)
    for case in shop.cases[:6]:
        case["tags"] = ["smoke"]
    shop.save()
    shop.record()
    before = shop.file.read_text()
    weaken(shop.cases)
    shop.save()

    assert told in project.refusal("gate", "--set", "smoke")
    assert shop.calls() == 0

    shop.record()
    assert shop.file.read_text() != before
    assert project.json("gate", "--set", "smoke", code=0)["cases"] < 7


def test_another_judge_needs_a_new_baseline_of_the_judged_cases(project, judged):
    other = ("--judge-cheap", "openai:lenient")

    assert "given to another judge since the baseline: c0" in project.refusal("gate", *other)
    assert [case["case_id"] for case in judged.record(*other)["recorded"]] == ["c0"]
    project.cli("gate", *other, code=0)


@pytest.mark.parametrize("error", [Response("oops", 500), DROP])
def test_an_error_of_the_agent_is_a_failed_trial(project, shop, error):
    shop.answers(1, error)

    assert project.json("gate", code=1)["regressed_cases"] == ["c1"]


def test_an_agent_that_refuses_our_key_gives_no_verdict_and_can_be_resumed(project, shop):
    shop.answers(range(10), Response("who?", 401))
    stopped = project.json("gate", "--allow-inconclusive", code=3)
    assert "refuses our key" in stopped["stopped"]

    shop.answers(range(10), PASS).answers(5, FAIL)
    resumed = project.json("resume", code=1)
    assert (resumed["run_id"], resumed["regressed_cases"]) == (stopped["run_id"], ["c5"])


def test_a_judge_error_is_graded_again_and_if_it_stays_there_is_no_verdict(
    project, judged, provider
):
    answers = iter(["prose", "prose"])
    provider.answer = model(lambda body: next(answers, verdict()))
    assert project.json("gate", code=0)["results"][0]["reason"] is None

    provider.answer = model(lambda body: "prose")
    judged.calls()
    stopped = project.json("gate", "--allow-inconclusive", code=3)
    assert stopped["stopped"].startswith("the judge erred on c0")
    assert (stopped["suspects"], judged.calls()) == ([], 10)


def test_a_spent_budget_stops_the_gate_and_resume_ends_as_one_run_would(project, agent):
    shop = Shop(project, agent, 10).answers(range(10), reply("ok", cost=1))
    shop.record()
    whole = project.json("gate", code=0)["agent_calls"]
    shop.calls()

    cut = project.json("gate", "--max-cost", 12, "--concurrency", 1, "--allow-inconclusive", code=3)
    assert cut["agent_calls"] == 12 < whole
    assert project.json("resume", "--max-cost", 99, code=0)["agent_calls"] == shop.calls() == whole
    assert project.json("resume", code=0)["verdict"] == "unchanged"
    assert shop.calls() == 0


def test_a_draw_passes_only_when_allowed(project, agent):
    Shop(project, agent, 4).answers(range(4), PASS, FAIL).record("--repeats", 6)

    assert project.json("gate", code=3)["verdict"] == "inconclusive"
    assert project.json("gate", "--allow-inconclusive", code=0)["verdict"] == "inconclusive"


def test_a_gate_that_could_not_fail_is_refused(project, agent):
    Shop(project, agent, 3).answers(0, FAIL).record()

    assert "could not fail" in project.refusal("gate", "--case", "c0")


def test_growing_tool_use_is_listed_and_fails_once_confirmed(project, agent):
    def calling(calls):
        return reply("ok", *["look"] * calls)

    shop = Shop(project, agent, 10).answers(range(10), calling(3))
    shop.record()

    shop.answers(1, calling(5)).answers(2, calling(11), *[calling(3)] * 20)
    assert "GREW c1  tool calls 3 -> 5" in project.cli("gate", code=0).stdout

    shop.answers(2, calling(11))
    assert "FAIL c2  tool calls 3 -> 11  confirmed in 9" in project.cli("gate", code=1).stdout

    project.settings("[gate]\nmax_growth = 4")
    project.cli("gate", code=0)


def test_costs_that_vary_wildly_raise_no_alarm(project):
    draw = random.Random(1).lognormvariate

    async def agent(asked):
        return {"output": "ok", "cost": draw(-5, 2)}

    api.baseline(numbered(200), agent=agent, concurrency=1)
    result = api.gate(numbered(200), agent=agent, concurrency=1)

    assert result.growth
    assert result.exit_code == 0


def test_a_cost_that_trebles_is_a_regression(project, agent):
    shop = Shop(project, agent, 10).answers(range(10), reply("ok", cost=0.01))
    shop.record()
    shop.answers(4, reply("ok", cost=0.03))

    assert project.json("gate", code=1)["regressed_cases"] == ["c4"]


def test_a_live_baseline_shows_that_a_case_became_flaky(project, agent, serve):
    shop, old = Shop(project, agent, 60), serve(lambda request: PASS)
    shop.record("--repeats", 3)
    shop.answers(9, FAIL, PASS)
    assert project.json("gate", "--allow-inconclusive", code=0)["suspects"] == ["c9"]
    shop.answers(9, FAIL, PASS).calls()

    result = project.json("gate", "--live", old.url, code=1)

    assert result["regressed_cases"] == ["c9"]
    assert {request.json["input"] for request in old.requests} == {"q9"}
    assert result["agent_calls"] == shop.calls() + len(old.requests)
    assert project.json("show")["run_id"] == result["run_id"]
    assert project.json("resume", code=1) == result


def test_a_broken_live_baseline_excuses_nothing(project, agent, serve):
    shop, old = Shop(project, agent, 60), serve(lambda request: Response("not here", 404))
    shop.record("--repeats", 3)
    shop.answers(9, FAIL, PASS)

    result = project.json("gate", "--live", old.url, "--allow-inconclusive", code=3)

    assert "gives only errors" in result["stopped"]


def test_ungraded_rubrics_give_no_verdict(judged):
    assert api.gate(judge=False, allow_inconclusive=True).exit_code == 3


def test_a_stored_run_is_decided_with_no_call(project, agent):
    shop = Shop(project, agent, 60)
    shop.record()
    project.cli("run")
    shop.answers(8, FAIL)
    project.cli("run")
    shop.calls()

    assert project.json("gate", "--from", "latest~1", code=0)["verdict"] == "unchanged"
    assert project.json("gate", "--from", "latest", code=1)["regressed_cases"] == ["c8"]
    assert "cannot go with --set" in project.refusal("gate", "--from", "latest", "--set", "a")
    assert shop.calls() == 0


def test_python_gates_a_function(project):
    cases = numbered(10)
    assert api.baseline(cases, agent=lambda asked: "ok").written

    result = api.gate(cases, agent=lambda asked: "no" if asked == "q3" else "ok")

    assert (result.verdict, result.regressed_cases, result.exit_code) == ("regressed", ["c3"], 1)


def edited(change):
    def edit(text):
        change(fields := json.loads(text))
        return json.dumps(fields, indent=1)

    return edit


@pytest.mark.parametrize(
    ("spoil", "told"),
    [
        (lambda text: text.replace('    "c3"', '<<<<<<< HEAD\n    "c3"'), "a merge conflict"),
        (lambda text: text[:-20], "not valid JSON"),
        (lambda text: "[]", "not a baseline"),
        (lambda text: text.replace('"c3"', '"c4"'), '"c4" appears twice'),
        (lambda text: text.replace('"passes": 5', '"passes": 0'), "guards nothing"),
        (edited(lambda b: b["cases"]["c3"].update(passes=2, trials=2)), 'case "c3": too thin'),
        (edited(lambda b: b["cases"]["c3"].update(passes=9)), "9 passes in 5 trials"),
        (edited(lambda b: b["cases"]["c3"].update(passes=-1)), 'case "c3"'),
        (edited(lambda b: b["cases"]["c3"].update(passes="all")), 'case "c3"'),
        (edited(lambda b: b["cases"]["c3"].update(skip=True)), 'unknown field "skip"'),
        (edited(lambda b: b.update(format=2)), "a newer trialbook"),
    ],
)
def test_a_spoilt_baseline_is_refused_with_its_cause(project, agent, spoil, told):
    shop = Shop(project, agent, 5)
    shop.record()
    shop.file.write_text(spoil(shop.file.read_text()))

    assert told in project.refusal("gate")
    assert shop.calls() == 0
    shop.record("--all")
    assert shop.baseline["cases"]["c3"]["passes"] == 5


def test_loosening_a_check_then_grade_and_resume_gives_no_green_gate(project, shop):
    shop.answers(3, FAIL)
    project.cli("gate", code=1)
    shop.cases[3]["must_include"] = "o"
    shop.save()
    project.cli("grade")

    assert "edited since the baseline: c3" in project.refusal("resume")


def test_mending_a_case_that_never_passed_is_no_growth(project, agent):
    shop = Shop(project, agent, 10).answers(0, reply("no", "look"))
    shop.record()
    shop.answers(0, reply("ok", *["look"] * 6))

    assert project.json("gate", code=0)["growth"] == []


def test_it_says_what_it_could_not_see(project, shop):
    shop.answers(range(10), {"output": "ok"})
    moved = shop.cases.pop()
    shop.save()
    project.write("evals/cases.yaml", json.dumps([moved]))

    assert project.json("gate", "evals/cases.jsonl", code=0)["notes"] == [
        "in the baseline, but not run: c9",
        "the agent no longer reports its tool calls, so growth cannot be seen",
    ]


def test_a_stored_run_too_short_to_settle_growth_or_a_new_case_is_a_draw(project, agent):
    shop = Shop(project, agent, 30)
    shop.record("--repeats", 3)

    def verdict():
        project.cli("run", "--repeats", 2)
        return project.json("gate", "--from", "latest")["verdict"]

    assert verdict() == "unchanged"
    shop.answers(0, reply("ok", *["look"] * 11))
    assert verdict() == "inconclusive"
    shop.answers(0, PASS).cases = numbered(31)
    shop.save()
    assert verdict() == "inconclusive"


def test_a_judge_at_another_address_is_named_as_the_cause(project, judged, monkeypatch, serve):
    monkeypatch.setenv("OPENAI_BASE_URL", serve(model(lambda body: verdict())).url)

    assert "the same judge models with another address" in project.refusal("gate")


def test_a_stored_run_in_which_a_shaky_case_never_passes_is_not_unchanged(project, agent):
    shop = Shop(project, agent, 30).answers(0, PASS, FAIL)
    shop.record()
    shop.answers(0, FAIL)
    project.cli("run")

    assert project.json("gate", "--from", "latest", code=3)["suspects"] == ["c0"]


def test_a_long_stored_run_is_not_held_to_the_gates_limit_on_calls(project, agent):
    shop = Shop(project, agent, 30)
    shop.record()
    shop.answers(0, FAIL, *[PASS] * 4)
    project.cli("run", "--repeats", 10)

    assert project.json("gate", "--from", "latest", code=0)["suspects"] == ["c0"]


def test_the_baselines_own_run_gives_no_green_gate(project, shop):
    assert "compared with itself" in project.refusal("gate", "--from", "latest")


def test_the_suggested_command_accepts_only_what_was_gated(project, shop):
    shop.record("--baseline", "evals/other one.json")
    before = shop.file.read_text()
    chosen = ("--agent", "cmd:grep -q q1 || echo ok", "--baseline", "evals/other one.json")
    printed = project.cli("gate", "--case", "c1", "--case", "c2", *chosen, code=1).stdout
    suggested = printed.partition("if this is intended: trialbook ")[2].splitlines()[0]

    recorded = project.json(*shlex.split(suggested), code=0)["recorded"]

    assert [(case["case_id"], case["passes"]) for case in recorded] == [("c1", 0), ("c2", 5)]
    assert shop.file.read_text() == before
