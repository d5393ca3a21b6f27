# ONNX Runtime has no build for Python 3.15 yet.
PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo install test lint sample

demo: install
	$(BIN)/aes-triage score samples/essays.jsonl --model sample

install: .venv/installed

test: .venv/installed-dev
	$(BIN)/pytest -n 2 --dist loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Rebuilds the model that ships inside the package.
sample: install
	rm -rf exported_models/sample
	$(BIN)/aes-triage train samples/graded.csv --encoder none --prompt-texts samples/prompts.csv \
		--demonstration --out exported_models/sample

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --editable ".[train,analyze,dask,japanese,dev]"
	touch $@
