PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
# As pip does for a wheel. Under PYTHONDONTWRITEBYTECODE each command would compile the source anew.
COMPILE := $(BIN)/python -m compileall -q evalsite grading

.PHONY: bench demo faults messages test lint

demo: $(READY)
	EVALSITE_HOME="$(CURDIR)/.demo" $(BIN)/evalsite demo $(if $(PORT),--port $(PORT))

# Everything on SQLite and the file broker; then what touches the database, on PostgreSQL and Redis.
test: $(READY)-dev
	$(BIN)/pytest -q -n 2 -rfEs
	TEST_SIZE=team $(BIN)/pytest -q -n 2 -rfEs

# Kills, pauses, restarts and starves real processes of its own. `make test` has the quick part.
faults: $(READY)-dev
	FUZZ_EXAMPLES=1000 $(BIN)/pytest -q -rfEs -m '' tests/faults

# Run it on a quiet machine. The first line installs promptfoo, and needs root: see benchmarks/peer.
bench: $(READY)-dev
	$(COMPILE)
	benchmarks/peer $(BIN)/python benchmarks/throughput.py
	$(BIN)/python benchmarks/whole_run.py
	$(BIN)/python benchmarks/previews.py
	$(BIN)/python benchmarks/review.py
	$(BIN)/python benchmarks/compare.py
	$(BIN)/python benchmarks/compare.py --team
	$(BIN)/python benchmarks/million.py
	$(BIN)/python benchmarks/million.py --team
	$(BIN)/python benchmarks/team.py
	$(BIN)/python benchmarks/shapes.py
	$(BIN)/python benchmarks/checks.py
	$(BIN)/python benchmarks/coverage.py
	$(BIN)/python benchmarks/gates.py

# Needs GNU gettext. Run it after changing a text that a page shows, and again after translating it.
messages: $(READY)
	$(BIN)/python -m evalsite.locale.extract

lint: $(READY)-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	EVALSITE_HOME="$(CURDIR)/.mypy_cache/home" $(BIN)/mypy
	$(BIN)/lint-imports

$(READY): pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("evalsite needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	$(COMPILE)
	@touch $@

$(READY)-dev: $(READY)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@
