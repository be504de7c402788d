# Every target sets up what it needs: Debian packages, then a Python environment in .venv.

BIN := .venv/bin
SHELL_SCRIPTS = .ci/run $(shell find $(PYTHON) -name '*.sh') \
	$(shell grep -rlE '^.!.*[/ ](ba|da)?sh$$' packaging $(PYTHON) --exclude='*.py' --exclude='*.pyc')
PYTHON := src tests scripts benchmarks rigs
# Thresholds are for medians of three runs, which make bench takes.
DEMO := $(BIN)/mountain lab run --repeat 1 --set 'expect=[]'

# The long groups of tests. tests/groups.py says which test is in which.
GROUPS := builds uml qemu debug selftests debian debian-stock debian-boot debian-kernels
GROUPS_ON_EACH_SERIES := qemu debug selftests
# A file's tests stay together, since they often share a guest.
WORKERS := --numprocesses auto --maxprocesses 4 --dist loadfile
# The other groups use every core already, or make a disk that their tests share.
test-uml test-qemu: OPTIONS := $(WORKERS)
$(GROUPS:%=test-%) bench: export MOUNTAIN_CCACHE := 1
# The tests start Python hundreds of times, and it would compile Mountain anew each time.
unexport PYTHONDONTWRITEBYTECODE
ifdef SERIES
export MOUNTAIN_SERIES := $(SERIES)
endif

.NOTPARALLEL:
.PHONY: help demo packages test test-quick test-kernels test-full $(GROUPS:%=test-%) \
	bench lint setup setup-dev

help:
	@echo 'make demo          build the kernel, and compare it with stock Linux and plain BBRv3'
	@echo 'make packages      build the deb, rpm and Arch packages and the tarball, into dist'
	@echo 'make lint          ruff, mypy, shellcheck, checkpatch, sparse and W=1'
	@echo 'make test-quick    the tests that need no kernel'
	@echo 'make test-kernels  the short tests that build or boot one'
	@echo 'make test          lint, then every test but the long ones'
	@echo 'make test-GROUP    one group of long tests: $(GROUPS)'
	@echo 'make test-full     all of those, on each series'
	@echo "make bench         measure the README's figures; with PARTS=--all, every figure"

# QEMU's CPU is too slow for the family's 300 Mbit/s.
demo: setup
	$(DEMO) game-night --jobs 3
	$(DEMO) family --flavour uml --arm stock --arm shaper --arm router-cake
	$(DEMO) wan drop --arm cubic --arm bbr3vanilla --arm bbr3

packages:
	@scripts/setup --packages
	$(BIN)/mountain package --out dist

test-quick: setup-dev
	$(BIN)/pytest $(WORKERS) -m "nothing and not full"

test-kernels: setup-dev
	$(BIN)/pytest $(WORKERS) -m "kernel and not full"

test: lint
	$(BIN)/pytest $(WORKERS) -m "not full"

$(GROUPS:%=test-%): test-%:
	@scripts/setup --full
	$(BIN)/pytest --group $* $(OPTIONS) $(if $(SERIES),-m each_series)

# A failure stops no later group, but Ctrl-C does.
test-full:
	@failed=; \
	for job in test $(GROUPS:%=test-%) $(foreach each,kernels $(GROUPS_ON_EACH_SERIES),"test-$(each) SERIES=7.3"); do \
		$(MAKE) --no-print-directory $$job || failed="$$failed\n  make $$job"; \
	done; \
	[ -z "$$failed" ] || { printf "These failed:$$failed\n" >&2; exit 1; }

bench:
	@scripts/setup --bench
	@status=0; $(BIN)/python -m benchmarks run $(PARTS) $(if $(TRACES),--traces "$(TRACES)") || status=$$?; \
	$(BIN)/python -m benchmarks render && exit $$status

lint: setup-dev
	$(BIN)/ruff check $(PYTHON)
	$(BIN)/ruff format --check $(PYTHON)
	$(BIN)/mypy --strict
	$(BIN)/lint-imports
	shellcheck $(sort $(SHELL_SCRIPTS))
	$(BIN)/python scripts/lint_kernel.py

setup:
	@scripts/setup

setup-dev:
	@scripts/setup --dev
