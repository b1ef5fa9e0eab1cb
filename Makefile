PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lint lowest gpu-check

demo: .venv/.product
	$(BIN)/phasescope demo $(ARGS)

# ARGS="-m ''" adds the slow tests.
test: .venv/.dev
	$(BIN)/pytest -n auto --maxprocesses 8 --dist worksteal -m "not slow" $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The core tests, with the dependencies at their lowest declared versions.
lowest: .venv/.dev
	.ci/lowest $(BIN)/python .venv/lowest $(ARGS)

# Needs a CUDA device, or ARGS="--device mps". See docs/reference/scaling.md.
gpu-check: .venv/.dev
	$(BIN)/python -m benchmarks.gpu_check $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev]'
	@touch $@ .venv/.product
