PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test test-oldest lint

run: .venv/.installed
	$(BIN)/python -m uci_dropout --dir boston --epochx 10 --hidden 1

test: .venv/.installed-dev
	$(BIN)/python -m pytest --numprocesses 2

# A quick subset, with each dependency but torch at the lowest version that pyproject.toml allows.
test-oldest: .venv-oldest/.installed
	.venv-oldest/bin/python -m pytest -m oldest

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/.installed-dev: .venv/.installed
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[test,lint]"
	touch $@

.venv-oldest/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv-oldest
	sed -n '/^dependencies/,/^]/s/^ *"\(.*\)>=\([^"]*\)".*/\1==\2/p' pyproject.toml \
		| grep -v '^torch' > .venv-oldest/lowest.txt
	.venv-oldest/bin/python -m pip install --quiet --constraint constraints.txt \
		--requirement .venv-oldest/lowest.txt --editable . hypothesis openpyxl pytest
	touch $@
