PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint requirements.lock --editable
# The release that the models were converted and trained with.
TORCH := torch==2.13.0

.PHONY: demo test lint lock

demo: .venv/installed
	@$(BIN)/summbot demo

test: lint
	$(BIN)/pytest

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
