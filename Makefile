PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The tests start many processes and run one on each core, so they need bytecode and no BLAS threads.
PYTEST := env -u PYTHONDONTWRITEBYTECODE OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q -n auto --dist worksteal

.PHONY: demo test test-slow lint bench accuracy docs clean

$(VENV)/.runtime: pyproject.toml setup.py $(wildcard kdeclf/numerics/native/*)
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.dev: $(VENV)/.runtime
	$(BIN)/python -m pip install --quiet --no-compile --editable ".[plot,formats,encoder,dask,dev]"
	touch $@

$(VENV)/.accuracy: $(VENV)/.runtime
	$(BIN)/python -m pip install --quiet --editable ".[encoder,accuracy]"
	touch $@

demo: $(VENV)/.runtime
	$(BIN)/kdeclf fit sample_data/train.csv --label y
	$(BIN)/kdeclf predict model.pkl sample_data/test.csv
	$(BIN)/kdeclf evaluate model.pkl sample_data/test.csv

test: $(VENV)/.dev
	$(PYTEST) -m "not slow"

test-slow: $(VENV)/.dev
	$(PYTEST) -m slow

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# ONLY="kernels knn" picks benchmarks; `python -m benchmarks --help` lists them.
# TABLES="a.csv b.csv" gives `fitting` real tables; see docs/performance.md.
bench: $(VENV)/.dev $(VENV)/.accuracy
	$(BIN)/python -m benchmarks $(ONLY)

# ONLY="exports wine" picks suites or tables. FOLDER holds the tables that no package has, and CACHE the peers' figures.
accuracy: $(VENV)/.accuracy
	$(BIN)/python -m benchmarks.accuracy $(ONLY) $(if $(FOLDER),--folder "$(FOLDER)") $(if $(CACHE),--cache "$(CACHE)")

docs: $(VENV)/.dev
	$(BIN)/python -m tests.reference > docs/commands.md

clean:
	rm -rf $(VENV) build dist model.pkl *.egg-info kdeclf/numerics/*.so
