PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SOURCES := pyproject.toml setup.py $(shell find src/fastlr -type f -not -name '*.pyc' -not -name '*.so')
CYTHON_SOURCES := $(filter %.pyx %.pxd %.pxi,$(SOURCES))
# The tests that reach the kernels which are built twice.
KERNEL_TESTS := tests/test_core.py tests/test_packing.py tests/solvers/test_optimality.py

.PHONY: demo test lint race bench clean

demo: $(VENV)/.wheel
	$(BIN)/fastlr train examples/reviews.csv -o build/reviews.fastlr
	$(BIN)/fastlr explain build/reviews.fastlr "Not good at all: it broke after two days."
	$(BIN)/fastlr explain build/reviews.fastlr "Great value, and it arrived early!"
	$(BIN)/fastlr explain build/reviews.fastlr "很好吃，送得也快"

test: $(VENV)/.extra-test $(VENV)/.extra-spark
	$(BIN)/python -m pytest -q
	FASTLR_BASELINE=1 $(BIN)/python -m pytest -q $(KERNEL_TESTS)

lint: $(VENV)/.extra-lint $(VENV)/.extra-test $(VENV)/.extra-spark
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint $(CYTHON_SOURCES)
	$(BIN)/mypy

# `make race ARGS="text-l2 topics"` runs some workloads; `ARGS=--help` lists them and the sections.
race: $(VENV)/.extra-race
	$(BIN)/python -m race $(ARGS)

bench: $(VENV)/.extra-race
	$(BIN)/asv machine --yes
	$(BIN)/asv run 'HEAD^!' $(ARGS)
	$(BIN)/asv publish

clean:
	rm -rf build dist $(VENV)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# Everything runs on the installed wheel, never on the source tree.
$(VENV)/.wheel: $(SOURCES) | $(BIN)/python
	rm -rf build/lib.* build/wheel
	$(BIN)/python -m pip wheel -q --no-deps -w build/wheel .
	$(BIN)/python -m pip install -q --no-deps --force-reinstall build/wheel/*.whl
	$(BIN)/python -m pip install -q build/wheel/*.whl
	touch $@

$(VENV)/.extra-%: $(VENV)/.wheel
	$(BIN)/python -m pip install -q "$$(echo build/wheel/*.whl)[$*]"
	touch $@
