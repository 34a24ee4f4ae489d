# `make run CONFIG=config/quick.yaml` runs another study.
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: run test test-cluster test-install check format bench reference verdicts site

run: $(READY)
	@$(BIN)/iclops run $(if $(CONFIG),"$(CONFIG)")

test: $(READY)
	$(BIN)/pytest -n 2 --dist loadfile

test-cluster: $(READY)
	$(BIN)/pytest -m cluster tests/cluster

test-install: $(READY)
	$(BIN)/pytest -m install tests/install

check: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/snakefmt --check Snakefile workflow/rules config/examples/module/Snakefile
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

format: $(READY)
	$(BIN)/ruff format
	$(BIN)/ruff check --fix
	$(BIN)/snakefmt Snakefile workflow/rules config/examples/module/Snakefile

bench: $(READY)
	$(BIN)/python -m benchmarks $(CASES)

reference: $(READY)
	$(BIN)/python docs/make_reference.py

verdicts: $(READY)
	$(BIN)/python docs/make_verdicts.py

site: $(READY)
	$(BIN)/mkdocs build --strict

$(READY): envs/requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("iclops needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r envs/requirements.txt
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	$(BIN)/python -m compileall -q workflow/iclops
	touch $@
