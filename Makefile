PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
FOLDERS := algorithms coordinator federation mpc party protos

# Recipes that start with this work in $$scratch, which is removed when they end.
SCRATCH := scratch=$$(mktemp -d) && trap 'rm -rf "$$scratch"' EXIT
PROTOC := "$(BIN)/python" -m grpc_tools.protoc -Ioddfellows/protos=protos \
	--python_out="$$scratch" --pyi_out="$$scratch" oddfellows/protos/node.proto

.PHONY: demo test audit lint stubs check-stubs check-install

demo: $(VENV)/.product
	"$(BIN)/oddfellows" demo

test: $(VENV)/.tools
	sh tests/install-programs.sh
	"$(BIN)/pytest" -n 2 $(TESTS)

audit: $(VENV)/.tools
	PYTHONPATH=tests OPENBLAS_NUM_THREADS=1 "$(BIN)/python" -m audit $(ONLY)

# mypy and import-linter need the folders laid out as the one package that they install as.
lint: $(VENV)/.tools
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	$(SCRATCH) && cp -r api "$$scratch/oddfellows" && cp -r $(FOLDERS) "$$scratch/oddfellows" && \
	cp pyproject.toml "$$scratch" && cd "$$scratch" && \
	"$(BIN)/mypy" -p oddfellows && "$(BIN)/lint-imports"

stubs: $(VENV)/.tools
	$(SCRATCH) && $(PROTOC) && cp "$$scratch"/oddfellows/protos/* protos

check-stubs: $(VENV)/.tools
	$(SCRATCH) && $(PROTOC) && \
	for stub in "$$scratch"/oddfellows/protos/*; do diff -u protos "$$stub" || exit; done

check-install:
	PYTHON="$(PYTHON)" sh tests/check-install.sh

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.product: pyproject.toml | $(VENV)/pyvenv.cfg
	"$(BIN)/pip" install --quiet --disable-pip-version-check --editable .
	touch $@

$(VENV)/.tools: pyproject.toml | $(VENV)/pyvenv.cfg
	"$(BIN)/pip" install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@
