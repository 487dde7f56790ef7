# Needs Python 3.11 or newer. To choose one: make demo PYTHON=python3.12
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-slow install-newest test-newest compile-for-gpu manual lint types

demo: $(VENV)/.installed
	$(BIN)/wipid demo

# With an empty MARKS, the slow tests run too, and share what the others have compiled.
MARKS ?= not slow
test: lint types
	$(BIN)/pytest --numprocesses=2 --dist=loadfile --durations=15 -m '$(MARKS)'

# Those that start several processes or devices, or repeat published figures.
test-slow: $(VENV)/.installed-dev
	$(BIN)/pytest --numprocesses=2 --dist=loadfile -m slow

# The main path on the newest JAX and Orbax. Python 3.11 and the onnx extra hold both back.
NEWEST_PYTHON ?= python3.13
install-newest:
	$(NEWEST_PYTHON) -m venv $(VENV)-newest
	$(VENV)-newest/bin/pip install --quiet --upgrade --upgrade-strategy=eager --editable . 'jax!=0.12.2' pytest pytest-xdist tensorboard

test-newest: install-newest
	$(VENV)-newest/bin/pytest --numprocesses=2 --dist=loadfile \
	  tests/test_library.py tests/training/test_resume.py tests/identity/test_commands.py

# Before a release. It needs Linux on x86-64, and no GPU.
compile-for-gpu: $(VENV)/.installed-dev
	jax=$$($(BIN)/python -c 'import jaxlib; print(jaxlib.__version__)'); \
	$(BIN)/pip install --quiet --upgrade --no-deps --target=$(VENV)-cuda \
	  jax-cuda13-pjrt==$$jax jax-cuda13-plugin==$$jax nvidia-cuda-nvcc nvidia-nvvm
	JAX_PLATFORMS=cpu PYTHONPATH=$(VENV)-cuda $(BIN)/python -m tools.compile_for_gpu $(ARGUMENTS)

manual: $(VENV)/.installed-dev
	$(BIN)/python -m tools.manual
	$(BIN)/zensical build --clean --strict

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

types: $(VENV)/.installed-dev
	$(BIN)/mypy

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
	  { echo "Python 3.11 or newer is needed. Name one, as in: make PYTHON=python3.12"; exit 1; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ $(VENV)/.installed
