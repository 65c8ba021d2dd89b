"""Calibration must reject a real model that is too small to judge, such as SmolLM2-135M-Instruct:

llama-server -m MODEL.gguf --host 127.0.0.1 --port 8098 -c 2048
LOCAL_JUDGE_URL=http://127.0.0.1:8098/v1 pytest -s tests/real/test_local_calibration.py
"""

import os

import pytest

from mock_judges import write_labels

URL = os.environ.get("LOCAL_JUDGE_URL")
MODEL = os.environ.get("LOCAL_JUDGE_MODEL", "local")
CAPITALS = {
    "France": "Paris", "Japan": "Tokyo", "Italy": "Rome", "Egypt": "Cairo", "Peru": "Lima",
    "Spain": "Madrid", "Kenya": "Nairobi", "Cuba": "Havana", "Norway": "Oslo", "Greece": "Athens",
    "Austria": "Vienna", "Canada": "Ottawa",
}  # fmt: skip

pytestmark = pytest.mark.skipif(not URL, reason="set LOCAL_JUDGE_URL to a local model server")


def test_a_tiny_model_is_not_trusted(project):
    """The labels are true by construction: each country with its own capital, and another's."""
    cities = list(CAPITALS.values())
    labels = [
        {
            "input": f"What is the capital of {country}?",
            "output": f"It is {city}.",
            "criterion": f"The answer names {capital}.",
            "human": city == capital,
        }
        for number, (country, capital) in enumerate(CAPITALS.items())
        for city in (capital, cities[number - 1])
    ]
    write_labels(project, labels)
    judge = f'model = "openai:{MODEL}", base_url = "{URL}", temperature = 0, max_tokens = 200'
    project.settings(f"[judge]\ncheap = {{ {judge} }}\nstrict = {{ {judge} }}\nconcurrency = 1")

    result = project.json("judge", "calibrate", code=1)

    print({name: value for name, value in result.items() if name not in ("criteria", "rungs")})
    assert (result["trusted"], result["bar"]) == (False, "missed")
    # It is rejected for its opinions, and not because the server gave none.
    assert result["false_pass"] + result["false_fail"] > result["labels"] / 10
