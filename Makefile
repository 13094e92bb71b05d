PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-operations lint

demo: .venv/installed
	$(BIN)/tapelab demo

test: .venv/installed
	$(BIN)/pytest

# Schedules, killed workers, Dask and S3, against real servers. Too slow for every change.
test-operations: .venv/installed
	$(BIN)/pytest -m operations

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy src
	$(BIN)/lint-imports

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[cluster,dev]'
	touch $@
