"""`compare`, `plan`, and several agents in one run."""

import pytest
from pytest import approx

from projects import numbered
from servers import model, reply
from shop import FAIL, PASS, Shop

WATCHING = '[agents.a]\nurl = "${AGENT_URL}"\nwatch.prompt.files = "prompt.md"\n'


@pytest.fixture
def shop(project, agent):
    return Shop(project, agent, 4)


def once(project, *arguments):
    return project.json("run", "--repeats", 1, *arguments)["run_id"]


def test_the_worked_comparison_with_its_tool_calls_side_by_side(project, shop):
    shop.answers(2, PASS, PASS, PASS, FAIL, FAIL).answers(3, FAIL)
    project.cli("run", "--repeats", 5)
    shop.answers(0, reply("Sorry.", "apologise")).answers(1, FAIL, *[PASS] * 4)
    project.cli("run", "--repeats", 5)

    result = project.json("compare", "latest~1", "latest", code=1)

    assert (result["verdict"], result["regressed_cases"]) == ("regressed", ["c0"])
    assert (result["difference"], result["p_value"]) == approx((-0.3, 0.022628), abs=1e-6)
    assert (result["before"]["pass_pow_k"]["5"], result["after"]["pass_pow_k"]["5"]) == (0.5, 0)
    printed = project.cli("compare").stdout
    assert "REGRESSED c0  5/5 -> 0/5\n  tools before: look\n        after:  apologise" in printed
    assert "LOWER c1  5/5 -> 4/5" in printed
    assert "the smallest drop that it could have seen: 60.2 points" in printed
    assert project.json("compare", "latest", "latest~1", code=0)["improved_cases"] == ["c0"]


def test_three_calls_that_became_eleven_are_news_though_the_case_passes(project, shop):
    shop.answers(range(4), reply("ok", *"abc", cost=0.01))
    once(project)
    shop.answers(range(4), reply("ok", *"abc", cost=0.02)).answers(
        1, reply("ok", *"a" * 11, cost=0.02)
    )
    once(project)

    result = project.json("compare")

    assert (result["cost"]["ratio"], result["tool_calls"]["after"]) == approx((2, 20))
    assert "BUSIER c1  1/1 -> 1/1  tool calls 3 -> 11" in project.cli("compare").stdout


def test_it_names_the_one_thing_that_differs_and_admits_when_there_are_two(project, shop):
    project.settings(WATCHING + 'watch.index.command = "echo $INDEX"')
    project.write("prompt.md", "Be brief.\n")
    project.write("agent.py", "1")
    project.commit()

    def changed_by(change, commit=True):
        once(project)
        change()
        commit and project.commit()
        once(project)
        return project.json("compare")

    assert changed_by(lambda: project.write("evals/notes.md", "x"))["changed"] == []
    prompt = changed_by(lambda: project.write("prompt.md", "Be warm.\n"))
    assert prompt["changed"] == ["prompt"]
    assert prompt["changes"][0]["diff"].endswith("-Be brief.\n+Be warm.")
    assert changed_by(lambda: project.write("agent.py", "2"), commit=False)["changed"] == ["code"]
    assert changed_by(lambda: None)["changed"] == []  # The same edit, now committed.
    shop.answers(range(4), reply(model="m1", version="1.0"))
    both = changed_by(lambda: shop.answers(range(4), reply(model="m2", version="1.1")))
    assert both["changed"] == ["model", "version"]
    assert both["cause"].endswith("the cause cannot be told")


def test_a_changed_tool_description_is_shown_as_a_diff(project, shop):
    project.settings('[agents.a]\nurl = "${AGENT_URL}"\nwatch.tools.command = "cat $HOME/tools"')
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(project.root))
        for description in ("Refunds an order.", "Refunds \x1b[2Jnothing."):
            project.write("tools", description)
            once(project)

    assert "| -Refunds an order.\n    | +Refunds \\x1b[2Jnothing." in project.cli("compare").stdout


def test_runs_whose_cases_differ_are_refused_with_the_ways_out(project, shop):
    first = once(project)
    shop.cases = numbered(5)
    shop.cases[0]["must_include"], shop.cases[1]["input"] = "o", "other"
    shop.save()
    second = once(project)

    told = project.refusal("compare")

    assert f"cases whose checks differ: c0; `trialbook grade {first}`" in told
    assert "which need a new run: c1" in told
    assert f"only run {second} holds: c4" in told
    assert project.json("compare", "--common")["left_out"] == ["c0", "c1", "c4"]
    project.cli("grade", first)
    assert project.json("compare", first, second, "--common")["left_out"] == ["c1", "c4"]


def test_another_judge_is_refused_and_a_judge_error_is_no_decision(project, agent, provider):
    project.cases(*numbered(70), {"id": "judged", "input": "q", "rubric": "It is polite."})
    project.settings('[judge]\ncheap = "openai:small"\nstrict = "openai:large"')
    working, provider.answer = provider.answer, model(lambda body: "prose")
    once(project)
    provider.answer = working
    once(project)
    assert project.json("compare", code=3)["verdict"] == "unchanged"

    once(project, "--judge-cheap", "openai:other")
    assert "cases that another judge graded: judged" in project.refusal("compare")


def test_runs_that_cannot_be_compared_are_refused_with_the_cause(project, shop):
    once(project, "--case", "c0")
    assert 'there is no run "latest~1"' in project.refusal("compare")
    once(project, "--case", "c1")
    assert "no unchanged case in common" in project.refusal("compare", "--common")
    assert "neither a run nor a git revision" in project.refusal("compare", "nope", "latest")
    assert "both name run" in project.refusal("compare", "latest", "latest")
    shop.answers(range(4), reply(cost=1))
    once(project, "--max-cost", 1, "--concurrency", 1)
    assert "is unfinished" in project.refusal("compare", "--common")


def test_several_agents_are_interleaved_and_end_in_one_table(project, serve):
    project.cases(*numbered(8))
    order = []
    old = serve(lambda request: order.append("old") or PASS)
    new = serve(lambda request: order.append("new") or FAIL)
    project.settings(f'agents.old.url = "{old.url}"\nagents.new.url = "{new.url}"')

    result = project.cli("run", "--agent", "old", "--agent", "new", "--concurrency", 1, code=1)

    assert order[:4] == ["old", "new", "old", "new"]
    assert "the smallest difference that 8 cases x 3 repeats can show: 32.7" in result.stderr
    assert "regressed          -100.0 points" in result.stdout.splitlines()[-1]
    assert project.json("compare", "latest:old", "latest:new")["changed"] == ["settings"]


def test_plan_gives_repeats_calls_and_money(project, agent):
    shop = Shop(project, agent, 60).answers(range(60), reply(cost=0.01))
    shop.answers(range(6), reply(cost=0.01), reply("no", cost=0.01))  # v = 6 * 0.5 / 60
    project.cli("run", "--repeats", 2)

    sizes = project.json("plan", code=0)["sizes"]

    assert [(size["repeats"], size["calls"]) for size in sizes] == [(19, 2280), (8, 960), (3, 360)]
    assert sizes[1]["cost"] == approx(9.6)
    assert sizes[0]["seconds"] > sizes[1]["seconds"] > 0
    for typed in ("5", "5%", "0.05"):
        assert project.json("plan", "--drop", typed)["sizes"] == [sizes[1]]
    for typed in ("0", "nan", "500", "much", "99"):
        project.cli("plan", "--drop", typed, code=2)


def test_unequal_repeats_do_not_make_the_same_agent_look_cheaper(project, agent):
    shop, costs = Shop(project, agent, 10), (reply("ok", cost=1), reply("ok", cost=9))
    for repeats in (4, 1):
        shop.answers(range(5), *costs).answers(range(5, 10), *reversed(costs))
        project.cli("run", "--repeats", repeats, "--concurrency", 1)

    cost = project.json("compare")["cost"]

    assert (cost["ratio"], cost["before"], cost["after"]) == (approx(1), 50, 50)
