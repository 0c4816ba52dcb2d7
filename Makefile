PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# AgentDojo brings several model clients with it, so it gets an environment of its own.
ATTACKS_VENV := .venv-attacks

.PHONY: faults demo test lint safety attacks bench conformance sign-in-conformance python-packages node-packages constraints clean

demo: $(VENV)/.runtime
	$(BIN)/mcpfw demo

test: $(VENV)/.dev
	$(BIN)/pytest -n 4 --dist worksteal $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

safety: $(VENV)/.dev
	$(BIN)/python -m bench.safety $(ARGS)

attacks: $(ATTACKS_VENV)/.installed
	$(ATTACKS_VENV)/bin/python -m bench.attacks

faults: $(VENV)/.dev
	$(BIN)/python -m bench.faults $(ARGS)

bench: $(VENV)/.dev
	$(BIN)/python -m bench $(ARGS)

conformance: $(VENV)/.dev
	$(if $(UPSTREAM),,$(error name the server to test: make conformance UPSTREAM=http://127.0.0.1:3001/mcp))
	$(BIN)/python -m bench.conformance $(UPSTREAM) $(ARGS)

sign-in-conformance: $(VENV)/.dev
	$(BIN)/python -m bench.sign_in $(ARGS)

python-packages: $(VENV)/.dev

# Without these, the tests of the TypeScript clients skip.
node-packages: tests/node/node_modules/.installed

# Pins what is installed now. To upgrade, empty constraints.txt and run `make clean constraints`.
constraints: $(VENV)/.dev
	$(BIN)/pip freeze --exclude-editable > constraints.txt

clean:
	rm -rf $(VENV) $(ATTACKS_VENV) .tools tests/node/node_modules dist

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runtime: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e .
	touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	touch $@ $(VENV)/.runtime

$(ATTACKS_VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(ATTACKS_VENV)
	$(ATTACKS_VENV)/bin/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[attacks]'
	touch $@

tests/node/node_modules/.installed: tests/node/package.json
	cd tests/node && npm install --no-package-lock --ignore-scripts --no-audit --no-fund --loglevel=error
	touch $@
