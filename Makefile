PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
KERNELS = $(shell grep -rl --include='*.py' regmodel.compiling regmodel) regmodel/compiling.py

.PHONY: demo test lint wheel clean

demo: $(VENV)/.base $(VENV)/.kernels
	$(BIN)/regmodel fit --example diabetes

test: $(VENV)/.dev $(VENV)/.kernels
	$(BIN)/regmodel fit --example diabetes > /dev/null  # compiles once, rather than once in each test process
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

wheel: $(VENV)/.dev
	rm -rf build dist
	$(BIN)/python -m build --wheel

clean:
	find regmodel -name '*.nb[ic]' -delete

$(VENV)/.base: setup.cfg pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.dev: $(VENV)/.base
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

# numba's cache does not notice a change to a kernel that another file calls.
$(VENV)/.kernels: $(KERNELS) | $(VENV)/.base
	$(MAKE) clean
	touch $@
