PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
FOLDERS := algorithms coordinator federation mpc party protos

.PHONY: demo test lint

demo: $(VENV)/.product
	$(BIN)/oddfellows demo

test: $(VENV)/.tools
	$(BIN)/pytest -n 2

# mypy and import-linter need the folders laid out as the one package that they install as.
lint: $(VENV)/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	tree=$$(mktemp -d) && trap 'rm -r $$tree' EXIT && \
	cp -r api $$tree/oddfellows && cp -r $(FOLDERS) $$tree/oddfellows && \
	cp pyproject.toml $$tree && cd $$tree && \
	$(BIN)/mypy -p oddfellows && $(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.product: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.tools: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
