# The version in .python-version comes first, because every dependency has wheels for it.
WANTED := $(shell cat .python-version)
FITS := -c 'import sys; sys.exit(sys.version_info < tuple(map(int, "$(WANTED)".split("."))))'
PYTHON ?= $(shell for name in python$(WANTED) python3 python3.15 python; do \
	$$name $(FITS) 2>/dev/null && echo $$name && break; done)
PORT ?= 9092
# Many tests wait on Kafka's timeouts, so three at a time suit two cores.
JOBS ?= 3
BIN := .venv/bin
PYTEST := OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses $(JOBS) --dist loadfile

.PHONY: demo test quick lint check broker bench

demo: .venv/.product  ## A simulated fleet through the real worker
	$(BIN)/streampca demo $(ARGS)

test: .venv/.dev  ## Every test
	$(PYTEST) $(ARGS)

quick: .venv/.dev  ## The tests that need no Kafka, Prometheus, browser or other program
	QUICK=1 $(PYTEST) -q -r fE $(ARGS)

lint: .venv/.dev  ## Style, types and import rules. The page's scripts need Node.js
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	npx --yes @biomejs/biome@2.6.12 ci

check: lint test

broker: .venv/.product  ## Apache Kafka on 127.0.0.1:$(PORT), in the foreground
	$(BIN)/python -m tests.support.broker --port $(PORT)

bench: .venv/.dev  ## Speed and memory against peers
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks $(ARGS)

# An environment is kept if its Python fits, and otherwise made anew.
.venv/.python: .python-version
	@if ! $(BIN)/python $(FITS) 2>/dev/null; then \
		"$(PYTHON)" $(FITS) 2>/dev/null || { \
			echo "error: streampca needs Python $(WANTED) or later. Install it from python.org or" \
				"your package manager, or name one: make PYTHON=/path/to/python$(WANTED)" >&2; \
			exit 1; }; \
		"$(PYTHON)" -m venv --clear .venv; \
	fi
	@touch $@

.venv/.product: pyproject.toml .venv/.python
	$(BIN)/pip install --quiet --editable '.[fast]'
	@touch $@

.venv/.dev: pyproject.toml .venv/.python
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@ .venv/.product
