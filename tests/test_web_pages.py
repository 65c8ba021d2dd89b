import json
import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from projects import numbered, shared_data
from servers import Response, in_turn, reply
from trialbook.analysis.outlook import is_plainly_level, turning_point
from trialbook.stats.paired import paired_test
from trialbook.stats.rates import Tally
from trialbook.store.database import open_database
from webapp import Shop, running_app, text_of


@pytest.fixture
def shop(project, agent, provider):
    return Shop(project, agent, provider)


@pytest.fixture
def app(project):
    with open_database(project.root / "evals/results.db", create=True):
        pass
    with running_app() as app:
        yield app


def test_the_first_page_says_worse_since_which_commit_and_what_to_look_at(shop, app):
    shop.run("Refund at once.", "Begin")
    shop.run("Refund at once.", "Tidy up")
    broke = shop.run("Apologise.", "Make it warmer")
    shop.run("Apologise.", "Something else")

    page = app.get()

    assert f"Worse since commit {broke['git_sha'][:7]} “Make it warmer”" in page.text
    assert "from 75.0% to 50.0%" in page.text
    assert "-Refund at once. +Apologise." in page.text
    assert page.rows == ["refund", "polite"]
    assert re.findall(r'class="mark">.*?<text.*?>(.*?)<', page.html, re.S) == ["prompt"]


def test_a_repair_is_better_and_more_of_the_same_is_no_change(shop, app):
    shop.good_then_bad()
    fixed = shop.run("Refund at once.", "Repair")
    assert f"Better since commit {fixed['git_sha'][:7]}" in app.get().text

    shop.run("Refund at once.", "Tidy up")
    assert "since the run before" in app.get().text


def test_several_commits_in_between_lead_to_bisect(project, shop, app):
    good = shop.run("Refund.", "Begin")["git_sha"][:7]
    project.commit("Never run")
    bad = shop.run("Apologise.", "Make it warmer")["git_sha"][:7]

    assert f"2 commits may be the cause: trialbook bisect {good} {bad}" in app.get().text


def test_a_later_smoke_run_does_not_hide_the_suites_regression(shop, app):
    shop.good_then_bad()
    smoke = shop.run("Apologise.", "Push", "--case", "greets")

    assert "Worse since commit" in app.get().text
    assert "1 of 1 case passed" in app.get(run=smoke["run_id"]).text


def test_an_unfinished_run_is_marked_and_is_no_regression(shop, app):
    shop.run("Refund.", "Begin")
    shop.run("Refund.", "Again", "--no-judge")

    assert "is unfinished and not counted here" in app.get().text
    assert "Worse" not in app.get().text
    assert "unfinished" in app.get("runs").text
    assert "10 of 20 trials pending" in app.get("run").text


def _finding(runs):
    return lambda older, newer: (
        paired_test(list(zip(runs[older], runs[newer], strict=True))).verdict
    )


def test_searching_twenty_runs_finds_a_planted_step_and_seldom_an_imagined_one():
    chance = random.Random(7)

    def runs_at(rates, count):
        tally = lambda rate: Tally(sum(chance.random() < rate for _ in range(5)), 5)  # noqa: E731
        return [[tally(rate) for rate in rates] for _ in range(count)]

    rates = [0.99] * 24 + [0.7] * 6
    quiet = [turning_point(20, _finding(runs_at(rates, 20)))[1] for _ in range(60)]
    broken = [runs_at([0, 0, *rates[2:]], 6) + runs_at(rates, 14) for _ in range(60)]
    found = [turning_point(20, _finding(runs)) for runs in broken]

    assert sum(since is not None for since in quiet) <= 9
    assert found.count((6, 5)) >= 51


def test_a_slide_too_slow_for_any_one_step_is_still_found():
    runs = [[Tally(5 - (case >= 3 * age), 5) for case in range(30)] for age in range(10)]

    assert turning_point(10, _finding(runs)) == (9, None)


_TALLIES = st.integers(1, 8).flatmap(lambda n: st.builds(Tally, st.integers(0, n), st.just(n)))


@settings(max_examples=500)
@given(st.dictionaries(st.tuples(_TALLIES, _TALLIES), st.integers(1, 12), min_size=1, max_size=6))
def test_the_shortcut_past_level_steps_hides_no_change(alike):
    pairs = [pair for pair, cases in alike.items() for _ in range(cases)]

    if is_plainly_level(pairs):
        assert paired_test(pairs).verdict in ("unchanged", "inconclusive")


def test_a_run_shows_the_commands_figures_and_its_curves(shop, app):
    result = shop.run("Apologise.", "Begin")

    page = app.get("run", run=result["run_id"])

    assert "2 of 4 cases passed" in page.text
    assert "Pass rate per trial 50.0%" in page.text
    assert "pass@5 50.0%" in page.text
    assert "pass^5 50.0%" in page.text
    assert "This judge is not calibrated" in page.text
    assert page.rows == ["refund", "polite", "greets", "chat"]


def test_a_run_is_filtered_by_result_and_tag_and_searched_in_any_letter_case(shop, app):
    shop.run("Apologise.", "Begin")

    def found(**filters):
        return app.get("run", **filters).rows

    assert found(result="pass") == ["greets", "chat"]
    assert found(tag="money") == ["refund"]
    assert found(search="ZOË") == found(search="charged") == found(search="lookup") == ["refund"]
    assert found(search="curt") == ["polite"]
    assert found(search="hello", result="fail") == found(search="%") == found(search="output") == []


def test_paging_shows_every_case_once(project, agent, app):
    project.cases(*numbered(230))
    project.cli("run", "--repeats", 1, code=0)

    for path in ("run", "grid"):
        pages = [app.get(path, page=page).rows for page in (1, 2, 3)]
        assert list(map(len, pages)) == [100, 100, 30]
        assert len({row for rows in pages for row in rows}) == 230


def test_a_trial_shows_its_conversation_tool_calls_and_each_verdict(shop, app):
    shop.run("Refund.", "Begin")

    chat, refund, polite = (app.get("trial", case=c).text for c in ("chat", "refund", "polite"))

    assert "user Where is it? agent ok, hello user Order 7 agent ok, hello" in chat
    assert 'tool refund {"order": 41822}' in refund
    assert "Result sent $40" in refund
    assert re.findall(
        r"(cheap|strict) judge, high confidence(?:, cached)? The reply is polite. it is curt",
        polite,
    ) == ["cheap", "strict"]


def test_the_grid_puts_the_case_that_fell_first(shop, app):
    shop.good_then_bad()

    page = app.get("grid")

    assert "refund 0/5 5/5 polite 0/5 0/5 greets 5/5 5/5" in page.text
    assert app.get("grid", search="POL").rows == ["polite"]
    assert re.search("over time .* this run ✕ 0/5 .* ✓ 5/5", app.get("trial", case="refund").text)


def test_another_agents_run_is_kept_out_of_the_grid_and_the_suggested_comparison(
    project, shop, app
):
    other = project.write("other.jsonl", '{"task": "elsewhere", "runs": [true]}')
    good = shop.run("Refund at once.", "Begin")
    project.cli("import", "results", other, code=0)
    bad = shop.run("Apologise.", "Make it warmer")

    checked = re.findall(r'name="(\w+)" value="(\w+)"[^>]* checked', app.get("runs").html)

    assert dict(checked) == {"before": good["run_id"], "after": bad["run_id"]}
    assert "in the last 2 runs" in app.get("grid").text
    assert app.get("grid", agent="*").rows[-1] == "elsewhere"


def test_the_grid_tells_errors_and_pending_trials_from_fails(project, agent, app):
    project.cases(*numbered(5), {"id": "judged", "input": "q0", "rubric": "Kind"})
    down = Response("down", 500)
    turns = {"q3": in_turn(reply(), down), "q4": in_turn(reply("no"), down)}
    answers = {"q0": reply(), "q1": reply("no"), "q2": down}
    agent.answer = lambda r: answers.get(r.json["input"]) or turns[r.json["input"]](r)
    project.cli("run", "--repeats", 2, "--no-judge", code=1)

    cells = re.findall(r'<td><a class="(\w+)" href="[^"]*case=(\w+)', app.get("grid").html)

    standings = [standing for standing, _ in sorted(cells, key=lambda cell: cell[1])]
    assert standings == ["pass", "fail", "error", "flaky", "fail", "pending"]


def test_an_imported_conversation_is_shown_as_it_was_held(project, app):
    project.cases({"id": "c1", "input": "Where is it?", "must_include": "way"})
    said = ["Where is it?", "Which order?", "Order 7", "On its way."]
    messages = [{"role": ("user", "assistant")[n % 2], "content": s} for n, s in enumerate(said)]
    chats = project.write("chats.jsonl", json.dumps({"id": "c1", "messages": messages}))
    project.cli("import", "traces", chats, "--as-run")

    assert "Conversation user Where is it? agent Which order?" in app.get("trial", case="c1").text


def test_a_comparison_has_the_commands_verdict_and_the_replies_side_by_side(shop, app):
    shop.good_then_bad()

    page, pair = app.get("compare").text, app.get("side-by-side", case="refund").text

    assert "Worse The pass rate went from 75.0% to 50.0%" in page
    assert "regressed refund 5/5 → 0/5" in page
    assert "lookup → refund Refunded." in page
    assert re.search("Before .* Refunded. .* After .* So sorry", pair)


def test_runs_of_other_cases_are_compared_only_when_asked(shop, app):
    shop.run("Refund.", "Begin")
    shop.run("Apologise.", "Again", "--case", "refund")

    assert "greets, polite, chat" in app.get("compare", 409).text
    assert "Worse" in app.get("compare", common=1).text


def test_agents_are_plotted_by_cost_and_rate_and_an_unknown_cost_is_not_zero(project, serve, app):
    project.cases(*numbered(2))
    answers = {"dear": reply(cost=0.04), "cheap": reply("no", cost=0.01), "silent": reply()}
    urls = {name: serve(lambda _, a=answer: a).url for name, answer in answers.items()}
    project.settings("".join(f'[agents.{name}]\nurl = "{url}"\n' for name, url in urls.items()))
    project.cli("run", *(f"--agent={name}" for name in urls), code=1)

    page = app.get("agents")

    dots = re.findall(r'cx="([\d.]+)%" cy="([\d.]+)%" r="4"><title>(\w+)', page.html)
    assert dots == [("100.00", "0.00", "dear"), ("25.00", "100.00", "cheap")]
    assert "1 run reported no cost" in page.text


def test_real_benchmark_runs_show_their_published_figures(project, app):
    for path in sorted(shared_data("trials/bc-bench").iterdir()):
        project.cli("import", "results", path, "--agent", path.stem, code=0)

    page = app.get("agents")

    assert len(page.rows) == 17
    assert re.search(r"1 \S+_altool 71.3% \S+ 81.2% 54.5%", page.text)


def test_the_judges_calibration_is_shown_with_its_disagreements(project, shop, app):
    label = {"input": "Hi", "criterion": "The reply is polite.", "human": "pass"}
    lines = [label | {"id": f"l{n}", "output": text} for n, text in enumerate(["Hi", "Go away"])]
    project.write("evals/labels.jsonl", "\n".join(map(json.dumps, lines)))
    project.cli("judge", "calibrate", code=1)

    page = app.get("judge").text

    assert "The judge is not to be trusted It agreed with people on 1 of 2 labels" in page
    assert "person: pass ✕ judge: fail it is curt" in page
    shop.run("Refund.", "Begin")
    assert "not about the judge" not in app.get("judge").text
    shop.run("Refund.", "Again", "--judge-cheap", "anthropic:another")
    assert "not about the judge that graded the newest run" in app.get("judge").text


def test_health_has_the_commands_findings_and_calls_nothing(project, agent, provider, shop, app):
    shop.good_then_bad()
    findings = project.json("health")["findings"]
    calls = len(agent.requests), len(provider.requests)

    page = app.get("health").text

    assert findings
    assert all(each["text"][1:].split("`")[0].strip() in page for each in findings)
    assert (len(agent.requests), len(provider.requests)) == calls


def test_a_broken_suite_spoils_only_the_health_page(project, shop, app):
    shop.run("Refund.", "Begin")
    project.write("evals/cases.jsonl", "{")

    assert "cases.jsonl:1" in app.get("health").text
    assert "3 of 4 cases passed" in app.get().text


def test_every_empty_page_says_what_to_do(app):
    for path in ("", "runs", "grid", "agents", "review", "judge", "health", "failures"):
        assert "<code>trialbook " in app.get(path).html, path


def test_the_pages_say_what_the_gate_said_where_first_trials_alone_would_not(project, agent, app):
    project.cases(*numbered(30))
    project.cli("baseline", code=0)
    agent.answer = lambda request: reply("no" if request.json["input"] == "q7" else "ok")
    project.cli("gate", code=1)
    assert project.json("compare", "latest~1", "latest")["verdict"] != "regressed"
    project.cli("report", "--html", "gate.html", code=0)

    file = text_of((project.root / "gate.html").read_text(encoding="utf-8"))

    for text in (app.get().text, app.get("run").text, file):
        assert re.search("Worse than the baseline .* fail c7 5/5 → 0/", text)


def test_the_first_page_leads_with_the_case_that_the_gate_blamed(project, agent, app):
    project.cases(*numbered(30))
    project.cli("baseline", code=0)
    once = in_turn(reply("no"), *[reply()] * 50)
    answers = {"q1": once, "q7": lambda request: reply("no")}
    agent.answer = lambda request: answers.get(request.json["input"], lambda _: reply())(request)
    project.cli("gate", code=1)

    assert app.get().rows == ["c7", "c1"]


def test_a_tasks_trial_shows_its_diff_and_command_output_but_no_secret(project, app, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "canary-7f3a-canary")
    project.write("prices.py", "RATE = 1\n")
    project.write("z.sql", "-- note\n")
    task = {"id": "raise-rate", "repo_ref": project.commit(), "prompt": "Raise the rate."}
    task["check"] = "echo wanted three; grep -q 'RATE = 3' prices.py"
    project.write("evals/tasks/raise-rate.yaml", json.dumps(task))
    edit = "cmd:echo RATE = 2 > prices.py; echo canary-7f3a-$(echo canary) > key.txt"
    edit += "; echo ++ note > z.sql; head -c 30000 /dev/urandom > a.bin"
    project.cli("run", "--repeats", 1, "--agent", edit, code=1)
    project.cli("report", "--html", "task.html", code=0)

    file = (project.root / "task.html").read_text(encoding="utf-8")

    for html in (app.get("trial", case="raise-rate").html, file):
        assert '<span class="deleted">-RATE = 1</span><span class="added">+RATE = 2</span>' in html
        assert re.search(r"exit 1 echo wanted .* m?s wanted three", text_of(html))
        assert "canary-7f3a-canary" not in html
        assert "(a binary file)" in html and '<span class="added">+++ note</span>' in html
    assert "task.html" not in project.git("status", "--short")
    assert app.get("run", search="canary-7f3a-canary").rows == []
