PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-agents test-projects lint format docs benchmark lock programs

demo: .venv/installed
	$(BIN)/trialbook demo

test: programs lint
	$(BIN)/pytest -n 3

# The real Claude Code, Codex and mini-swe-agent, which must be on PATH, against a mock model.
test-agents: .venv/installed
	tests/real/loopback_only.sh $(BIN)/pytest tests/real/test_coding_agents.py

# Tasks on real projects. Needs the package registries, npm and PostgreSQL.
test-projects: programs .venv/installed
	$(BIN)/pytest -n 2 tests/real/test_projects.py

programs:
	@sh .ci/programs

lint: .venv/installed
	$(BIN)/ruff check src tests benchmarks
	$(BIN)/ruff format --check src tests benchmarks
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/installed
	$(BIN)/ruff format src tests benchmarks
	$(BIN)/ruff check --fix src tests benchmarks

docs: .venv/installed
	$(BIN)/python docs/write_commands.py
	for kind in cases task settings; do $(BIN)/trialbook schema $$kind > docs/schemas/$$kind.json; done

benchmark: .venv/installed
	$(BIN)/python benchmarks/speed.py

# Needs uv. The pins hold no address, so they work with any package index.
lock:
	uv pip compile --quiet --universal --upgrade --python-version 3.15 --no-header --no-annotate \
		--all-extras pyproject.toml requirements-dev.in -o requirements-dev.txt

.venv/installed: pyproject.toml requirements-dev.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15))' || \
		{ echo "trialbook needs Python 3.15 or newer; try: make PYTHON=python3.15"; exit 1; }
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -r requirements-dev.txt
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-deps --no-build-isolation -e .
	touch $@
