PYTHON ?= python3
# Where the benchmarks look for OpenML datasets before they download them.
DATA_DIR ?= $(firstword $(wildcard ../shared/data/openml) data)
REGRESSION_DIR ?= $(firstword $(wildcard ../shared/data/regression) $(DATA_DIR))
BIN := .venv/bin
INSTALL = -m pip install --quiet --constraint constraints.txt --editable
IN_PARALLEL := -q -n auto --maxprocesses 4 --dist worksteal --ignore tests/cluster
# A second guard, besides orchestrator/execution/session.py.
export RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER = 0
export RAY_USAGE_STATS_ENABLED = 0

.PHONY: demo lint test test-slow test-cluster test-deep test-oldest chaos simulate check-gpu check-published
.PHONY: bench bench-contexts bench-scale bench-forecast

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
	$(BIN)/pytest $(IN_PARALLEL) -m 'not slow'

test-slow: .venv/with-test
	$(BIN)/pytest $(IN_PARALLEL) -m slow

test-cluster: .venv/with-test
	$(BIN)/pytest -q -n 2 --dist loadfile $(or $(ARGS),tests/cluster)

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

test-oldest:
	$(PYTHON) -m venv .venv/oldest
	.venv/oldest/bin/pip install --quiet -c constraints-oldest.txt -e '.[test]'
	.venv/oldest/bin/pytest $(IN_PARALLEL)

bench: .venv/with-bench
	$(BIN)/python -m benchmarks.operators
	$(BIN)/python -m benchmarks.speed --data-dir $(DATA_DIR) --regression-dir $(REGRESSION_DIR) $(ARGS)

bench-contexts: .venv/base
	$(BIN)/python -m benchmarks.serving
	$(BIN)/python -m benchmarks.distil --data-dir $(DATA_DIR) --regression-dir $(REGRESSION_DIR)
	$(BIN)/python -m benchmarks.recommend --data-dir $(DATA_DIR) --regression-dir $(REGRESSION_DIR)

bench-scale: .venv/base
	$(BIN)/python -m benchmarks.scale $(ARGS)

bench-forecast: .venv/base
	$(BIN)/python -m benchmarks.forecast --data-dir $(DATA_DIR) $(ARGS)

# A Python that has tabpfn and pytest is used as it is, so a machine that is offline needs no install.
READY := $(shell $(PYTHON) -c "from importlib.util import find_spec as f; f('tabpfn') and f('pytest') and print(1)")
GPU_PYTHON := $(if $(READY),$(PYTHON),$(BIN)/python)
check-gpu: $(if $(READY),,.venv/with-test)
	$(GPU_PYTHON) -m pytest -q tests/workers/test_gpu.py
	$(GPU_PYTHON) -m benchmarks.gpu $(ARGS)

check-published: .venv/base
	$(BIN)/python -m benchmarks.published --data-dir $(DATA_DIR) $(ARGS)
