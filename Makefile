PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test benchmark

run: .venv/installed
	$(BIN)/qrover train flat --any-goal --robot turtlebot4

# .ci/run also runs the tests marked slow.
test: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile -m 'not slow'

# `make benchmark ONLY="speed navigator"` runs some of them.
benchmark: .venv/installed-benchmarks
	$(BIN)/python benchmarks/run_all.py $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -q -c constraints.txt -e .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -q -c constraints.txt -e '.[dev]'
	touch $@ .venv/installed

.venv/installed-benchmarks: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -q -c constraints.txt -e '.[benchmarks]'
	touch $@ .venv/installed
