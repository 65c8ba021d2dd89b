from servers import reply


def test_a_run_needs_only_cases_and_an_address(project, agent, provider):
    project.cases(
        {"id": "greets", "input": "Hello", "rubric": "The reply greets."},
        {"id": "refunds", "input": "Refund me", "must_call": "create_refund"},
    )
    agent.answer = lambda request: reply("Hello there")

    lines = project.cli("run", code=1).stdout.splitlines()

    assert lines[0].endswith("1/2 pass (50.0%)")
    assert lines[1] == "FAIL refunds  deterministic: tool not called: create_refund"
