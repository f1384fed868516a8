PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
UV ?= $(BIN)/uv
FLOORS = $(VENV)/floors
NO_PYARROW = $(VENV)/no-pyarrow
PROCESSES ?= 2
# uv writes no bytecode at install, so without this each process that a test starts would parse every library again.
unexport PYTHONDONTWRITEBYTECODE

# $(call run_tests,environment,markers,other arguments). Compiling comes first, or each process would do it.
define run_tests
$(1)/bin/regmodel compile
OPENBLAS_NUM_THREADS=1 $(1)/bin/pytest -n $(PROCESSES) --dist worksteal -m '$(2)' $(3)
endef

.PHONY: demo test test-slow test-sweeps test-floors test-without-pyarrow lint wheel clean

demo: $(VENV)/.base
	$(BIN)/regmodel fit --example diabetes

test: $(VENV)/.dev
	$(call run_tests,$(VENV),not slow)

test-slow: test-sweeps test-floors test-without-pyarrow

test-sweeps: $(VENV)/.dev
	$(call run_tests,$(VENV),slow)

# Python 3.11, because the oldest releases have no wheels for a later one.
test-floors: $(VENV)/.dev
	$(UV) venv --quiet --clear --python 3.11 $(FLOORS)
	sed -nE 's/^(.* )?([A-Za-z0-9-]+)>=([0-9.]+)$$/\2==\3/p' setup.cfg > $(FLOORS)/floors.txt
	$(UV) pip install --quiet --python $(FLOORS) --constraint $(FLOORS)/floors.txt --editable '.[test]'
	$(call run_tests,$(FLOORS),not slow and not pyarrow)

# pandas 3 stores text in another way without pyarrow. The folders left out test only arithmetic.
test-without-pyarrow: $(VENV)/.dev
	$(UV) venv --quiet --clear --python $(BIN)/python $(NO_PYARROW)
	$(UV) pip install --quiet --python $(NO_PYARROW) --editable '.[test]'
	! $(UV) pip show --quiet --python $(NO_PYARROW) pyarrow
	$(call run_tests,$(NO_PYARROW),not slow and not pyarrow,$(addprefix --ignore=tests/,backends losses search))

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

wheel: $(VENV)/.dev
	rm -rf build dist
	$(BIN)/python -m build --wheel

clean:
	find regmodel -name '*.nbc' -delete

$(VENV)/.base: setup.cfg pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.dev: $(VENV)/.base
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
