"""What any release stored opens, whole. formats/ has a sample of each version, never edited."""

import json
import shutil
from pathlib import Path

import pytest

import trialbook
from trialbook.store import database

SAMPLES = sorted(path.parent for path in Path(__file__).parent.glob("formats/*/results.db"))


@pytest.fixture(params=SAMPLES, ids=lambda sample: sample.name)
def stored(request, project):
    shutil.copytree(request.param, project.root / "evals")
    return project


def test_the_newest_format_has_a_sample():
    migrations = list(Path(database.__file__).with_name("migrations").glob("*.sql"))
    assert int(SAMPLES[-1].name) == len(migrations)


def test_the_views_still_hold_every_row_and_column(stored):
    lines = Path("evals/views.jsonl").read_text().splitlines()
    then = [json.loads(line) for line in lines]
    for view in {view for view, _ in then}:
        rows = [row for name, row in then if name == view]
        today = trialbook.sql(f"SELECT {', '.join(rows[0])} FROM {view}")
        assert sorted(map(json.dumps, today)) == sorted(map(json.dumps, rows))


def test_every_run_and_trial_can_still_be_read(stored):
    for run_id, cases in stored.sql("SELECT run_id, count(*) FROM results GROUP BY run_id"):
        result = trialbook.show(run_id)
        assert result.cases == cases
        for case in result.results:
            story = trialbook.transcripts(case.case_id, run_id)
            assert all(each.trial for each in story.transcripts)
    assert trialbook.calibration().labels > 0
    stored.cli("history", code=0)


def test_the_baseline_still_fits_its_cases_and_decides(stored):
    ((gate,),) = stored.sql("SELECT run_id FROM runs WHERE kind = 'gate'")
    assert trialbook.compare("latest~2", gate).difference < 0
    report = stored.json("gate", "--agent", "cmd:echo No", "--case", "checked", code=1)
    assert report["regressed_cases"] == ["checked"]
