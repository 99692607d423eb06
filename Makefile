PYTHON ?= python3
VENV ?= .venv
BUILD ?= build
BIN := $(VENV)/bin
SOURCES := pyproject.toml setup.py $(shell find src/fastlr -type f -not -name '*.pyc' -not -name '*.so')
CYTHON_SOURCES := $(filter %.pyx %.pxd %.pxi,$(SOURCES))
# The tests that reach the kernels which are built twice.
KERNEL_TESTS := tests/test_core.py tests/data/test_checks.py tests/solvers/test_optimality.py
EXTRAS := $(addprefix $(VENV)/.extra-,test onnx serve spark sql)

.PHONY: demo test lint sanitize sanitized-test race bench clean

demo: $(VENV)/.wheel
	$(BIN)/fastlr train examples/reviews.csv -o build/reviews.fastlr
	$(BIN)/fastlr explain build/reviews.fastlr "Not good at all: it broke after two days."
	$(BIN)/fastlr explain build/reviews.fastlr "Great value, and it arrived early!"
	$(BIN)/fastlr explain build/reviews.fastlr "很好吃，送得也快"

# The tests that measure a process's memory have the machine to themselves.
test: $(EXTRAS)
	$(BIN)/python -m pytest -q -n 2 --dist loadfile -m "not memory"
	$(BIN)/python -m pytest -q -m memory
	FASTLR_BASELINE=1 $(BIN)/python -m pytest -q -n 2 $(KERNEL_TESTS)

# cython-lint looks for pycodestyle on the PATH.
lint: $(VENV)/.extra-lint $(EXTRAS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(abspath $(BIN)):$$PATH" cython-lint $(CYTHON_SOURCES)
	$(BIN)/mypy

# The tests on a build with bounds checks and the address and undefined-behaviour sanitisers, in its
# own environment. Needs Linux and GCC. `make sanitize ARGS=tests/features` runs some of them.
sanitize:
	FASTLR_SANITIZE=1 $(MAKE) sanitized-test VENV=$(VENV)-sanitize BUILD=build/sanitize

# Python itself is not instrumented, so the runtime is preloaded, with the C++ one that it wraps.
# Python never frees all it holds, so leaks are left to tests/test_memory_safety.py.
SANITIZED = LD_PRELOAD="$(shell $(CC) -print-file-name=libasan.so) libstdc++.so.6" \
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 PYTHONMALLOC=malloc \
	ARROW_DEFAULT_MEMORY_POOL=system $(BIN)/python -m pytest -q --capture=sys -m "not memory"

# Java does not start under the sanitiser, and tests that cap or measure memory would see its own.
sanitized-test: $(filter-out %-spark,$(EXTRAS))
	$(SANITIZED) --ignore tests/spark --ignore tests/examples/test_category_purchase.py \
		-k "not scale.md and not spark" $(ARGS)
	FASTLR_BASELINE=1 $(SANITIZED) $(KERNEL_TESTS)

# `make race ARGS="text-l2 topics"` runs some workloads; `ARGS=--help` lists them and the sections.
race: $(VENV)/.extra-race
	$(BIN)/python -m race $(ARGS)

bench: $(VENV)/.extra-race
	$(BIN)/asv machine --yes
	$(BIN)/asv run 'HEAD^!' $(ARGS)
	$(BIN)/asv publish

clean:
	rm -rf build dist $(VENV) $(VENV)-sanitize

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# Everything runs on the installed wheel, never on the source tree.
$(VENV)/.wheel: $(SOURCES) | $(BIN)/python
	rm -rf $(BUILD)/lib.* $(BUILD)/wheel
	$(BIN)/python -m pip wheel -q --no-deps -w $(BUILD)/wheel .
	$(BIN)/python -m pip install -q --no-deps --force-reinstall $(BUILD)/wheel/*.whl
	$(BIN)/python -m pip install -q $(BUILD)/wheel/*.whl
	touch $@

$(VENV)/.extra-%: $(VENV)/.wheel
	$(BIN)/python -m pip install -q "$$(echo $(BUILD)/wheel/*.whl)[$*]"
	touch $@
