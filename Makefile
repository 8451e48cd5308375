# Every target sets up .venv first, and needs only Python 3.11 or newer.
PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadfile

.PHONY: demo test test-all lint learned weights

demo: .venv/installed
	$(BIN)/motionmask demo

test: .venv/installed-dev
	$(PYTEST) -m "not slow"

test-all: test
	$(PYTEST) -m slow

# PyTorch and the pretrained models of `semantic` and `best`. Without them, their tests skip.
learned: .venv/installed-learned
	$(BIN)/python -c "from motionmask import STAGES; [s.pin(s.settings()) for s in map(STAGES.get, ['semantics', 'detections', 'embeddings'])]"

# docs/training.md says what FOOTAGE must hold. A killed run resumes.
weights: .venv/installed-learned
	$(BIN)/python -m motionmask.training "$(FOOTAGE)" build/training $(OPTIONS)
	cd build/training && cp default.onnx semantic.onnx subtraction.onnx choosing.json mending.json ../../configs/weights

lint: .venv/installed-dev .venv/installed-learned
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/pyright --pythonpath $(BIN)/python

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed

.venv/installed-learned: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev,training]'
	touch $@ .venv/installed .venv/installed-dev
