"""`pytest --trialbook`. Every pytest run loads this file, so it holds only the options."""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("trialbook", "agent evals (as in `trialbook run`)").addoption
    add("--trialbook", action="store_true", help="Run each case under evals/ as a test.")
    add("--trialbook-agent", metavar="AGENT", help="The agent to test.")
    add("--trialbook-model", metavar="NAME", help="The agent's model, or a label for it.")
    add("--trialbook-set", metavar="TAG", action="append", help="Only cases with this tag.")
    add("--trialbook-repeats", metavar="N", type=int, help="Trials per case.")
    add("--trialbook-concurrency", metavar="N", type=int, help="Calls at once.")
    add("--trialbook-timeout", metavar="SECONDS", type=float, help="The limit for one call.")
    add("--trialbook-max-cost", metavar="USD", type=float, help="Stop once this much is spent.")
    add(
        "--trialbook-no-sandbox",
        dest="trialbook_sandbox",
        action="store_false",
        help="Run coding tasks with no sandbox.",
    )
    add("--trialbook-db", metavar="FILE", help="The database.")


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("trialbook") and not config.getoption("help", False):
        # Not `lazy` at the top: pytest reads every name of a plugin, which would load it.
        from trialbook.pytest_plugin.collecting import CasesAsTests

        config.pluginmanager.register(CasesAsTests(config), "trialbook-cases")
