PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint docs benchmark gpu-benchmark

demo: $(VENV)/.installed
	$(BIN)/classhard analyze digits --out build/demo

test: $(VENV)/.installed
	$(BIN)/pytest

lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.installed
	$(BIN)/sphinx-build --fail-on-warning --quiet docs build/manual

# DATA is the folder that holds FashionMNIST, or that it is downloaded to.
benchmark: $(VENV)/.installed
	$(BIN)/pip install --quiet --editable ".[benchmark]"
	$(BIN)/python benchmarks/metric_speed.py $(DATA)
	$(BIN)/python benchmarks/fashion_mnist.py $(DATA)
	$(BIN)/python benchmarks/ensemble_speed.py $(DATA)
	$(BIN)/python benchmarks/calibration.py
	$(BIN)/python benchmarks/complexity_speed.py

gpu-benchmark: $(VENV)/.installed
	$(BIN)/pytest -m gpu
	$(BIN)/python benchmarks/gpu.py

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --editable ".[dev,docs]"
	touch $@
