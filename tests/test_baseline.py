import pytest

from projects import numbered
from servers import Response, model, reply
from shop import FAIL, PASS, Shop


@pytest.fixture
def shop(project, agent):
    return Shop(project, agent, 6)


def recorded(result):
    return {case["case_id"]: case["why"] for case in result["recorded"]}


def test_the_file_has_one_line_for_each_case(project, shop):
    sha = project.commit()
    shop.answers(1, reply("ok", "a", "b", cost=0.25, model="m1"), FAIL)

    assert shop.record()["agent_calls"] == 30

    (line,) = [line for line in shop.file.read_text().splitlines() if '"c1"' in line]
    assert line.startswith('    "c1": {"passes": 3, "trials": 5, "tool_calls": 2, "cost": 0.25, ')
    assert (shop.baseline["agent"]["commit"], shop.baseline["agent"]["model"]) == (sha, "m1")


def test_again_it_pays_only_for_new_and_edited_cases(project, shop):
    shop.record()
    before = shop.file.read_text()
    assert "is up to date" in project.cli("baseline", code=0).stdout
    assert (shop.calls(), shop.file.read_text()) == (0, before)

    shop.cases = numbered(7)[1:]
    shop.cases[0]["must_include"] = "o"
    shop.save()
    result = shop.answers(3, FAIL).record()

    assert (recorded(result), result["removed"]) == ({"c1": "edited", "c6": "new"}, ["c0"])
    assert result["agent_calls"] == 10
    assert shop.baseline["cases"]["c3"]["passes"] == 5  # A regression is not accepted in passing.
    assert shop.record("--all", "--case", "c3")["agent_calls"] == 5
    assert [case["passes"] for case in shop.baseline["cases"].values()] == [5, 5, 0, 5, 5, 5]


def test_a_case_that_never_passed_is_tried_once_and_recorded_when_it_passes(shop):
    shop.answers(2, FAIL).record()
    still = shop.record()
    assert (still["agent_calls"], still["written"]) == (1, False)

    result = shop.answers(2, PASS, PASS, FAIL).record()

    assert (recorded(result), result["agent_calls"]) == ({"c2": "does better"}, 6)
    assert shop.baseline["cases"]["c2"]["passes"] == 3  # The trial that had to pass is not counted.


def test_a_case_that_clearly_does_better_is_recorded_again_but_not_a_lucky_one(project, shop):
    shop.answers(1, PASS, *[FAIL] * 4).answers(2, FAIL, *[PASS] * 4).record()
    shop.answers([1, 2], PASS)
    project.cli("run", code=0)

    assert recorded(shop.record()) == {"c1": "does better"}


def test_a_set_keeps_the_other_cases_and_more_repeats_thicken(shop):
    shop.cases[0]["tags"] = ["smoke"]
    shop.save()
    shop.record()

    assert recorded(shop.record("--set", "smoke", "--repeats", 30)) == {"c0": "too few trials"}
    assert [case["trials"] for case in shop.baseline["cases"].values()] == [20, 5, 5, 5, 5, 5]


@pytest.mark.parametrize(
    ("numbers", "answer", "code", "told"),
    [
        (range(6), FAIL, 1, "no trial passed"),
        (range(4), Response("oops", 500), 3, "20 of the 30 trials ended in an error of the agent"),
    ],
)
def test_an_unfit_run_leaves_the_file_as_it_was(project, shop, numbers, answer, code, told):
    shop.record()
    before = shop.file.read_text()
    shop.answers(numbers, answer)

    assert told in project.cli("baseline", "--all", code=code).stdout
    assert shop.file.read_text() == before


def test_a_judge_error_is_refused_until_resume_has_redone_it(project, shop, provider):
    shop.cases[0]["rubric"] = "It is polite."
    shop.save()
    project.settings('[judge]\ncheap = "openai:small"\nstrict = "openai:large"')
    working, provider.answer = provider.answer, model(lambda body: "prose")

    assert "the judge erred on c0" in project.cli("baseline", code=3).stdout
    assert (
        "the judge or the harness erred"
        in project.cli("baseline", "--from", "latest", code=3).stdout
    )
    assert not shop.file.exists()

    provider.answer = working
    assert project.json("resume", code=0)["written"]
    assert shop.calls() == 30


def test_resume_does_not_overwrite_a_later_baseline(project, shop):
    first = shop.record()["run_id"]
    shop.answers(1, FAIL).record("--all")
    later = shop.file.read_text()

    project.cli("resume", first, code=0)

    assert shop.file.read_text() == later


def test_a_stored_run_can_be_the_baseline_if_it_is_thick_and_finished(project, shop):
    assert "at least 3 trials" in project.refusal("baseline", "--repeats", 2)
    project.cli("run", "--repeats", 1)
    assert "at least 3 trials" in project.refusal("baseline", "--from", "latest")
    shop.answers(0, reply("ok", cost=1))
    project.cli("run", "--max-cost", 1, "--concurrency", 1, code=3)
    assert "unfinished" in project.refusal("baseline", "--from", "latest")

    shop.answers(0, *[PASS] * 20, FAIL)
    project.cli("run", "--repeats", 21, "--concurrency", 1)
    shop.calls()
    project.cli("baseline", "--from", "latest", code=0)

    assert (shop.baseline["cases"]["c0"]["passes"], shop.calls()) == (20, 0)


def test_the_file_holds_no_secret_and_no_reply(project, shop, monkeypatch):
    monkeypatch.setenv("TOKEN", "canary-7f3a")
    project.settings('[agents.a]\nurl = "${AGENT_URL}"\nheaders.Authorization = "Bearer ${TOKEN}"')

    shop.answers(0, reply("ok canary-7f3a, jo@example.com")).record()

    assert "canary" not in shop.file.read_text()
    assert "example.com" not in shop.file.read_text()


def test_a_stored_run_of_some_cases_leaves_the_others_guarded(project, shop):
    shop.record()
    project.cli("run", "--case", "c1")

    assert shop.record("--from", "latest")["removed"] == []
    assert [case["trials"] for case in shop.baseline["cases"].values()] == [5, 3, 5, 5, 5, 5]


def test_two_branches_that_each_record_a_case_merge_cleanly(project, shop):
    project.commit()
    shop.record()
    project.commit()
    for branch, case in (("one", "c1"), ("two", "c4")):
        project.git("checkout", "-b", branch, "main")
        shop.record("--all", "--case", case, "--repeats", 3)
        project.commit()

    project.git("merge", "one")

    assert [case["trials"] for case in shop.baseline["cases"].values()] == [5, 3, 5, 5, 3, 5]


def test_a_checkout_with_crlf_is_up_to_date(shop):
    shop.record()
    shop.file.write_bytes(shop.file.read_bytes().replace(b"\n", b"\r\n"))

    assert not shop.record()["written"]


@pytest.mark.parametrize("named", ["evals/cases.jsonl", "evals"])
def test_another_file_is_never_overwritten(project, shop, named):
    assert "is no baseline" in project.refusal("baseline", "--all", "--baseline", named)
    assert shop.calls() == 0
