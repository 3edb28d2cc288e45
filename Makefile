# Every target sets up what it needs in .venv. Pass PYTHON=... to choose the interpreter.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint wheel oldest bench pictures

demo: $(VENV)/.base
	$(BIN)/kentroid demo --force

test: $(VENV)/.dev
	PYTHON=$(BIN)/python scripts/browser.sh
	scripts/postgres.sh
	$(BIN)/python -m kentroid.kernels.compiler.build
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel: $(VENV)/.dev
	PYTHON=$(BIN)/python scripts/check-wheel.sh

# The tests again, on the oldest version of each dependency that pyproject.toml allows.
oldest: $(VENV)/.base
	$(BIN)/pip install --quiet uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(VENV)-oldest
	$(BIN)/uv pip install --quiet --python $(VENV)-oldest --resolution lowest-direct --editable ".[dask]"
	$(BIN)/uv pip install --quiet --python $(VENV)-oldest --group dev
	PYTHON=$(VENV)-oldest/bin/python scripts/browser.sh
	$(VENV)-oldest/bin/python -m kentroid.kernels.compiler.build
	$(VENV)-oldest/bin/pytest -n auto --maxprocesses 4 --dist loadfile

bench: $(VENV)/.bench
	$(BIN)/python -m kentroid.kernels.compiler.build
	$(BIN)/python -m benchmarks $(TOPICS)

pictures: $(VENV)/.dev
	PYTHON=$(BIN)/python scripts/browser.sh
	$(BIN)/python scripts/pictures.py

$(VENV)/.base: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet "pip>=25.1"
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.dev $(VENV)/.bench: $(VENV)/.%: $(VENV)/.base
	$(BIN)/pip install --quiet --no-compile --editable ".[dask]" --group $*
	touch $@
