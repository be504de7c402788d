# Every target sets up what it needs: Debian packages, then a Python environment in .venv.

BIN := .venv/bin
SHELL_SCRIPTS = .ci/run $(wildcard src/mountain/lab/guest/*.sh) \
	$(shell grep -rlE '^.!.*[/ ](ba|da)?sh$$' scripts src tests --exclude='*.pyc')
PYTHON := src tests scripts

.NOTPARALLEL:
.PHONY: help demo test test-full bench lint setup setup-dev

help:
	@echo 'make demo       build the kernel, and compare it with CUBIC and plain BBRv3'
	@echo 'make test       lint, then every test but the long ones'
	@echo 'make test-full  lint, then every test'
	@echo 'make lint       ruff, mypy, shellcheck, checkpatch, sparse and W=1'
	@echo 'make bench      measure the figures in the docs'

demo: setup
	$(BIN)/mountain lab run wan drop --arm cubic --arm bbr3vanilla --arm bbr3 --repeat 1

test: lint
	$(BIN)/pytest -m "not full"

test-full: lint
	$(BIN)/pytest

bench: setup
	PATH="$(CURDIR)/$(BIN):$$PATH" scripts/bench

lint: setup-dev
	$(BIN)/ruff check $(PYTHON)
	$(BIN)/ruff format --check $(PYTHON)
	$(BIN)/mypy --strict
	shellcheck $(sort $(SHELL_SCRIPTS))
	$(BIN)/python scripts/lint_kernel.py

setup:
	@scripts/setup

setup-dev:
	@scripts/setup --dev
