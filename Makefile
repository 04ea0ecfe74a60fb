PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint docs benchmark gpu-benchmark

demo: $(VENV)/.installed
	$(BIN)/classhard analyze digits --out build/demo

# Idle threads must sleep, not spin, as the two processes may have only two cores.
test: $(VENV)/.installed
	OMP_WAIT_POLICY=passive OPENBLAS_THREAD_TIMEOUT=4 $(BIN)/pytest --numprocesses 2 --dist loadfile

lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.installed
	$(BIN)/sphinx-build --fail-on-warning --quiet docs build/manual

# DATA is the folder of data sets that docs/benchmarks.md describes.
benchmark: $(VENV)/.installed
	$(BIN)/pip install --quiet --editable ".[benchmark]"
	for name in metric_speed fashion_mnist ensemble_speed forecast suspect_labels sampling cluster; do \
		$(BIN)/python benchmarks/$$name.py $(DATA) || exit; done
	for name in calibration complexity_speed instance_space scale; do \
		$(BIN)/python benchmarks/$$name.py || exit; done

gpu-benchmark: $(VENV)/.installed
	$(BIN)/pytest -m gpu
	$(BIN)/python benchmarks/gpu.py

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --editable ".[dev,docs]"
	touch $@
