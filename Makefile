PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
VENV ?= .venv
BIN = $(VENV)/bin
PYTEST = MIXCOUNT_PROGRESS=0 $(BIN)/python -m pytest -n 2 --dist loadfile --no-loadscope-reorder
KERNEL_SOURCES = analysis_lib/utils/jit.py $(shell find analysis_lib/mixture -name '*.py')
# The environment's own Jupyter kernel must win over one installed for the user.
export JUPYTER_PREFER_ENV_PATH = 1
export PATH := $(abspath $(BIN)):$(PATH)

.PHONY: report test test-slow lab lint benchmarks

report: $(VENV)/.installed
	$(BIN)/mixcount run --params demo

# One thread for each of the two workers. Tests of parallelism set their own thread counts.
test: $(VENV)/.installed-dev $(VENV)/.kernels-compiled
	MIXCOUNT_THREADS=1 OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(PYTEST) -m "not slow" \
	  --nbval --nbval-current-env --nbval-sanitize-with tests/nbval.cfg tests notebooks/*.ipynb

test-slow: $(VENV)/.installed-dev $(VENV)/.kernels-compiled
	$(PYTEST) -m slow tests

lab: $(VENV)/.installed
	$(BIN)/jupyter lab notebooks/00_start.ipynb

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmarks: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e .
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e ".[dev]"
	touch $@ $(VENV)/.installed

# Fill numba's cache once, or each pytest worker would compile the same kernels.
$(VENV)/.kernels-compiled: $(KERNEL_SOURCES) $(VENV)/.installed-dev
	$(BIN)/python -c "from analysis_lib.mixture.estimation import load_kernels; load_kernels()"
	touch $@
