"""The schemas for editors accept what trialbook's own files hold, and refuse a misspelt key."""

import json
import re
import tomllib
from pathlib import Path

import pytest
from jsonschema import Draft7Validator
from ruamel.yaml import YAML

import trialbook
from trialbook.api.schemas import schema

DOCS = Path(__file__).parents[1] / "docs"
DEMO = Path(trialbook.__file__).parent / "demo"
KINDS = ("cases", "task", "settings")


def own_files():
    """The name and text of the demo's files, and of the blocks that the manual prints."""
    for path in DEMO.rglob("*"):
        if path.suffix in (".jsonl", ".yaml", ".toml"):
            yield path.as_posix(), path.read_text(encoding="utf-8")
    for page in (*DOCS.glob("*.md"), DOCS.parent / "README.md"):
        blocks = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)
        for language, text in blocks:
            named = re.match(r"# (\S+)\n", text)
            yield named[1] if named else f"{page.stem}/trialbook.{language}", text


def documents(name, text):
    if name.endswith("trialbook.toml"):
        yield "settings", tomllib.loads(text)
    elif name.endswith("cases.jsonl"):
        yield from (("cases", json.loads(line)) for line in re.findall(r"^\{.*", text, re.M))
    elif name.endswith(".yaml") and re.search(r"^(prompt|- id):", text, re.M):
        yield "cases" if "- id:" in text else "task", YAML(typ="safe").load(text)


@pytest.mark.parametrize("kind", KINDS)
def test_the_committed_schema_is_the_one_that_the_command_prints(project, kind):
    printed = project.cli("schema", kind, code=0).stdout
    Draft7Validator.check_schema(json.loads(printed))
    kept = (DOCS / "schemas" / f"{kind}.json").read_text(encoding="utf-8")
    assert printed == kept, f"run: trialbook schema {kind} > docs/schemas/{kind}.json"


def test_the_files_of_the_demo_and_the_manual_are_accepted():
    validators = {kind: Draft7Validator(schema(kind)) for kind in KINDS}
    found = [(name, *each) for name, text in own_files() for each in documents(name, text)]
    refused = [
        (name, error.message)
        for name, kind, document in found
        for error in validators[kind].iter_errors(document)
    ]
    assert refused == []
    assert {kind for _, kind, _ in found} >= {"cases", "settings"}


@pytest.mark.parametrize(
    ("kind", "right", "key", "misspelt"),
    [
        ("cases", {"id": "a", "input": "b", "must_call": "c"}, "must_call", "must_cal"),
        ("cases", [{"id": "a", "turns": ["b"], "max_words": 9}], "turns", "turn"),
        ("cases", {"cases": [{"id": "a", "user": "b", "must_call": [{"name": "c"}]}]}, "name", "n"),
        ("task", {"prompt": "a", "repo_ref": "3f2c1ab", "check": ["pytest"]}, "check", "checks"),
        ("task", {"prompt": "a", "limits": {"timeout": "30m"}}, "timeout", "time_out"),
        ("settings", {"agents": {"a": {"url": "${AGENT_URL}"}}}, "url", "uri"),
        ("settings", {"tasks": {"setup": "make"}}, "setup", "set_up"),
        ("settings", {"judge": {"cheap": {"model": "a", "effort": "low"}}}, "effort", "efort"),
    ],
)
def test_a_misspelt_key_is_refused(kind, right, key, misspelt):
    validator = Draft7Validator(schema(kind))
    assert validator.is_valid(right)
    assert not validator.is_valid(
        json.loads(json.dumps(right).replace(f'"{key}"', f'"{misspelt}"'))
    )
