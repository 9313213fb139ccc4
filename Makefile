PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint

demo: $(VENV)/.installed
	$(BIN)/chainfield train examples/pos-ru.conll -o demo.model
	echo "Три дня лил дождь" | $(BIN)/chainfield tag demo.model

# Hundreds of tests start a process, and each would compile the source again where Python may not cache bytecode.
test: lint
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest -q --numprocesses 2 --dist loadfile

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --upgrade "pip>=25.1"
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	$(BIN)/pip install --quiet --group dev --editable ".[scans]"
	touch $@
