PYTHON ?= python3
# Where the benchmarks look for OpenML datasets before they download them.
DATA_DIR ?= $(firstword $(wildcard ../shared/data/openml) data)
BIN := .venv/bin
INSTALL = -m pip install --quiet --constraint constraints.txt --editable
# A second guard, besides orchestrator/execution/session.py.
export RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER = 0
export RAY_USAGE_STATS_ENABLED = 0

.PHONY: demo lint test test-cluster test-deep chaos simulate bench bench-scale bench-forecast bench-gpu

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/base: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python $(INSTALL) . && touch $@

.venv/with-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python $(INSTALL) '.[$*]' && touch $@ .venv/base

demo: .venv/base
	@$(BIN)/tabsweep demo

lint: .venv/with-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: .venv/with-test
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal --ignore tests/cluster

test-cluster: .venv/with-test
	$(BIN)/pytest -q tests/cluster

chaos: .venv/with-test
	CHAOS_KILLS=50 $(BIN)/pytest -qs tests/cluster/test_chaos.py

simulate: .venv/with-test
	SIMULATIONS=1000 $(BIN)/pytest -qs tests/orchestrator/inference

# In an environment of their own, because deeptab needs pandas 2.
test-deep:
	$(PYTHON) -m venv .venv/deep
	grep -v -e ^pandas -e ^setuptools constraints.txt > .venv/deep/constraints.txt
	.venv/deep/bin/pip install --quiet -c .venv/deep/constraints.txt -e '.[pytabkit,deeptab]' pytest hypothesis
	.venv/deep/bin/pytest -q tests/workers/test_models.py tests/orchestrator/test_runs.py \
		-k 'transformer or tabm or realmlp or tabularnn or mambatab or neural'

bench: .venv/with-bench
	$(BIN)/python -m benchmarks.speed --data-dir $(DATA_DIR) $(ARGS)

bench-scale: .venv/base
	$(BIN)/python -m benchmarks.scale $(ARGS)

bench-forecast: .venv/base
	$(BIN)/python -m benchmarks.forecast --data-dir $(DATA_DIR) $(ARGS)

bench-gpu: .venv/base
	$(BIN)/python -m benchmarks.gpu $(ARGS)
