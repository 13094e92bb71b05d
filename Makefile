PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-operations lint

demo: .venv/installed
	$(BIN)/tapelab demo

# Each process keeps PyTorch to one thread, since its threads are many times slower on shared cores.
test: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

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
