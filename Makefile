PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint requirements.lock --editable
# The release that the models were converted and trained with.
TORCH := torch==2.13.0
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

.PHONY: demo test lint bench lock broker

demo: .venv/installed
	@$(BIN)/summbot demo

test: lint broker
	$(BIN)/pytest --numprocesses 2 --dist loadfile

# The workers' tests start a server of their own.
broker:
	@command -v valkey-server >/dev/null || command -v redis-server >/dev/null || { \
	command -v apt-get >/dev/null || { \
	echo "The tests need valkey-server or redis-server on the PATH. Install one, as with 'brew install valkey' or 'dnf install valkey'." >&2; exit 2; }; \
	$(SUDO) apt-get update -qq && $(SUDO) apt-get install -qq -y --no-install-recommends redis-server; }

bench: .venv/installed-bench
	@test -d "$(DATA)" || { echo "Name the data: make bench DATA=folder. docs/speed.md describes it." >&2; exit 2; }
	$(BIN)/python -m benchmarks "$(DATA)" $(ROWS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Pins the newest releases that pyproject.toml allows. A build's local label, such as +cpu, is left out.
lock: | $(BIN)/python
	$(BIN)/python -m pip install --quiet --dry-run --ignore-installed --report .venv/lock.json '.[dev]' $(TORCH)
	$(BIN)/python -c "import json; \
	found = [each['metadata'] for each in json.load(open('.venv/lock.json', 'rb'))['install']]; \
	pins = [each['name'].lower() + '==' + each['version'].split('+')[0] for each in found if each['name'] != 'summbot']; \
	print('# Written by make lock.', *sorted(pins), sep='\n', file=open('requirements.lock', 'w'))"

$(BIN)/python:
	@$(PYTHON) -c "import sys; sys.exit(sys.version_info < (3, 11) and 'summbot needs Python 3.11 or newer: make PYTHON=python3.11')"
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml requirements.lock | $(BIN)/python
	@echo "Installing summbot into .venv. The first time takes a few minutes." >&2
	$(INSTALL) .
	@touch $@

.venv/installed-dev: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) '.[dev]'
	@touch $@ .venv/installed

.venv/installed-bench: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) '.[dev,bench]'
	@touch $@
