PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# Tests start many processes, and each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: docs reference help demo up test test-quick lint format bench chaos soak check-installation lock programs tools

help:
	@echo "make demo    run the Work Permit batch, and stay up for browsing"
	@echo "make up      run the service on your own data"
	@echo "make test    run every check and test (ARGS go to pytest)"
	@echo "make test-quick  run the tests that take one minute"
	@echo "make docs    build the manual as a site, in build/site"
	@echo "make reference  write the manual's reference again, from the code"
	@echo "make bench   run the benchmarks"
	@echo "make chaos   hold the promises against 500,000 operations and 200 faults"
	@echo "make soak    watch memory under 30 minutes of steady load"
	@echo "make check-installation  install the last commit in each supported way, and run it"
	@echo "make format  fix what ruff can"
	@echo "make lock    pin the dependencies again, after editing pyproject.toml"

demo up: programs
	$(BIN)/capacity $@ $(ARGS)

# Many tests wait for other processes, so three at a time fill two cores.
test: lint docs programs
	sh scripts/install-chromium.sh $(BIN)/python
	sh scripts/install-test-programs.sh
	$(BIN)/pytest --numprocesses=3 --dist=loadscope $(ARGS)

# The kernel's main rules, access, the write path, and a first use of the API and the admin. No browser or load.
QUICK := $(addprefix tests/kernel/,admitting charging limits model routing test_scenarios.py) \
	tests/tenancy tests/audit tests/listing tests/configuration/test_changes.py \
	tests/api/planner/test_admissions.py tests/api/routes/test_admissions.py tests/console/pages/test_admissions.py

test-quick: $(VENV)/.tools programs
	$(BIN)/pytest --numprocesses=2 --dist=loadscope $(QUICK) $(ARGS)

lint: $(VENV)/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(BIN)/capacity check --fail-level WARNING
	$(BIN)/capacity makemigrations --check --dry-run

docs: $(VENV)/.tools
	$(BIN)/mkdocs build --strict

reference: $(VENV)/.tools
	$(BIN)/python -m scripts.reference

format: $(VENV)/.tools
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

bench: $(VENV)/.tools programs
	$(BIN)/python -m benchmarks $(ARGS)

chaos: $(VENV)/.tools programs
	$(BIN)/python -m chaos $(ARGS)

soak: $(VENV)/.tools programs
	$(BIN)/python -m chaos --soak 30 $(ARGS)

check-installation: programs
	@PATH=$$PATH:/usr/sbin; command -v nginx >/dev/null || sh scripts/install-package.sh nginx-light nginx
	sh scripts/install-test-programs.sh
	scripts/check-installation.sh $(ARGS)

lock: $(VENV)/.tools
	sh scripts/lock.sh $(BIN)/uv

tools: $(VENV)/.tools programs

programs: $(VENV)/.product
	@sh scripts/install-servers.sh $(BIN)/python

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=python3.11")'
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || sh scripts/install-package.sh python3-venv python
	$(PYTHON) -m venv $(VENV)

$(VENV)/.product: requirements.lock pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile --require-hashes --requirement requirements.lock
	$(BIN)/pip install --quiet --no-deps --editable .
	@touch $@

$(VENV)/.tools: requirements-dev.lock $(VENV)/.product
	$(BIN)/pip install --quiet --no-compile --require-hashes --requirement requirements-dev.lock
	@touch $@
