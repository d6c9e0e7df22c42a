PYTHON ?= python3
PORT ?= 9092
BIN := .venv/bin

.PHONY: demo test lint check broker bench

demo: .venv/.product  ## A simulated fleet through the real worker
	$(BIN)/streampca demo $(ARGS)

test: .venv/.dev  ## Every test
	$(BIN)/pytest $(ARGS)

lint: .venv/.dev  ## Style, types and import rules
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

check: lint test

broker: .venv/.product  ## Apache Kafka on 127.0.0.1:$(PORT), in the foreground
	$(BIN)/python -m tests.support.broker --port $(PORT)

bench: .venv/.dev  ## Speed and memory against peers
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[fast]'
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/.product
