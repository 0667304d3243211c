PYTHON ?= python3
VENV ?= .venv
DIST ?= dist
BIN := $(VENV)/bin
READY := $(VENV)/.installed
# What test-fast leaves out: the control plane, helm, and the long property and growth tests.
SLOW_TESTS := tests/cluster tests/project/test_chart_values.py \
	tests/budgets/test_promises.py tests/budgets/test_limits.py \
	tests/cli/test_large_shapes.py tests/surge/test_promises.py tests/tracking/test_random_drains.py
# Cluster tests mostly wait, so eight processes suit two cores. Each takes one test at a time.
IN_PARALLEL := -n 8 --maxschedchunk 1
# The tests are compiled once, as the environment is made, and not again in each of the processes.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help venv test test-fast test-oldest lint format demo sandbox soak properties bench image dist lock

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile

venv: $(READY) ## Make the virtual environment

$(READY): pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "pdbctl needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --require-hashes -r requirements.lock
	$(BIN)/python -m pip install --quiet -e '.[dev]'
	$(BIN)/python -m pytest --collect-only >/dev/null || true
	@touch $@

test: $(READY) ## Run all tests; ARGS goes to pytest
	$(BIN)/python -m tests.sandbox.binaries
	$(BIN)/python -m pytest $(IN_PARALLEL) $(ARGS)

test-fast: $(READY) ## Run the quick tests, with no control plane and no download; ARGS
	$(BIN)/python -m pytest -n 2 --dist worksteal --no-binaries $(SLOW_TESTS:%=--ignore=%) $(ARGS)

test-oldest: $(READY) ## Run all tests with the oldest libraries that pyproject.toml allows
	$(BIN)/uv venv --quiet --clear --seed --python $(BIN)/python $(VENV)/oldest
	$(BIN)/uv pip install --quiet --python $(VENV)/oldest --resolution lowest-direct -e '.[dev]'
	$(VENV)/oldest/bin/python -m tests.sandbox.binaries
	$(VENV)/oldest/bin/python -m pytest $(IN_PARALLEL) $(ARGS)

lint: $(READY) ## Run ruff, mypy and import-linter
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(READY) ## Format the code
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

demo: $(READY) ## Show pdbctl at work on a local control plane
	@exec $(BIN)/python -m tests.sandbox.demo

sandbox: $(READY) ## Leave a local control plane running
	@exec $(BIN)/python -m tests.sandbox

soak: $(READY) ## Random changes and faults against two replicas; SEED, SECONDS
	@exec $(BIN)/python -m tests.soak --seed $(or $(SEED),1) --seconds $(or $(SECONDS),300)

properties: $(READY) ## The promises' property test at length; STEPS, SEED
	@exec $(BIN)/python -m tests.budgets --steps $(or $(STEPS),1000000) --seed $(or $(SEED),1)

bench: $(READY) ## Measure; PEER and RELEASE name programs to compare with, ARGS picks parts
	@exec $(BIN)/python -m tests.bench $(if $(PEER),--peer $(PEER)) $(if $(RELEASE),--release $(RELEASE)) $(ARGS)

image: $(READY) ## Build the image with buildah and try it on a local control plane; BASE_IMAGE
	@exec $(BIN)/python -m tests.image $(if $(BASE_IMAGE),--base $(BASE_IMAGE))

dist: $(READY) ## Build the wheel and the packaged chart into dist/; DIST
	rm -f $(DIST)/pdbctl-*
	$(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir $(DIST) .
	$(BIN)/python -m tests.sandbox.binaries
	"$$($(BIN)/python -c 'from tests.sandbox import binaries; print(binaries.folder())')/helm" \
		package chart --destination $(DIST)

lock: $(READY) ## Update requirements.lock
	echo hatchling | $(BIN)/uv pip compile --quiet --upgrade --universal --generate-hashes --python-version 3.11 \
		--no-header --no-annotate pyproject.toml - -o requirements.lock
