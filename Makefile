PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# Most modules of the large packages are never imported, so bytecode is made on first use, and must then be kept.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint

demo: $(VENV)/.installed
	$(BIN)/chainfield train examples/pos-ru.conll -o demo.model
	echo "Три дня лил дождь" | $(BIN)/chainfield tag demo.model

test: lint
	$(BIN)/pytest -q --numprocesses 2 --dist loadfile

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --upgrade "pip>=25.1"
	$(BIN)/pip install --quiet --no-compile --editable .
	touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	$(BIN)/pip install --quiet --no-compile --group dev --editable ".[scans]"
	touch $@
