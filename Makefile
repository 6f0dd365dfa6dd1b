PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check --no-compile
UV := $(BIN)/uv
# uv is far quicker, but reads none of pip's settings. Where those name a mirror, pip does the work.
MIRROR = $(shell $(BIN)/pip config list | grep -E 'index|proxy')
INSTALL = $(if $(MIRROR),$(PIP),$(UV) pip install --quiet --system-certs --python $(BIN)/python)
RUNNABLE := .venv/.runnable
INSTALLED := .venv/.installed
MUTANTS ?= .venv/mutation
MUTMUT := PYTHONPATH=$(abspath $(MUTANTS))/tool PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 $(abspath $(BIN))/python -m mutmut

# Modules are compiled as they are first used, and the tests start hundreds of processes.
unexport PYTHONDONTWRITEBYTECODE

.DELETE_ON_ERROR:
.PHONY: demo test soak mutants surface lint format bench stack constraints

demo: $(RUNNABLE)
	@$(BIN)/gatekeeper demo $(ARGS)

# One more process than two cores, since some tests wait out a real window.
# FULL=1 runs the tests of load at their full size.
test: $(INSTALLED)
	$(BIN)/pytest -n 3 --dist worksteal -q -rs $(ARGS)

# docs/explanation/testing.md says what these two do.
soak: $(INSTALLED)
	$(BIN)/python -m tests.simulator --steps 1000000 $(ARGS)

# mutmut is installed apart, and works on a copy.
mutants: $(INSTALLED)
	mkdir -p $(MUTANTS)
	test -d $(MUTANTS)/tool || $(PIP) --target $(MUTANTS)/tool mutmut==3.10.0
	cp -RLp gatekeeper tests $(MUTANTS)
	cp tests/rules/mutmut.cfg $(MUTANTS)/setup.cfg
	cd $(MUTANTS) && $(MUTMUT) run --max-children 1 $(ARGS) > run.log && $(MUTMUT) results

# docs/reference/compatibility.md says what this writes.
surface: $(INSTALLED)
	$(BIN)/python -m tests.surface $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

format: $(INSTALLED)
	$(BIN)/ruff format
	$(BIN)/ruff check --fix

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks $(ARGS)

stack: $(INSTALLED)
	@exec $(BIN)/python -m stack

# The secrets of docker-compose.yml. Nothing remakes them: the database keeps its first password.
.env:
	@umask 077 && $(PYTHON) -c 'import secrets, sys; [print(f"{name}={secrets.token_hex(24)}") for name in sys.argv[1:]]' \
		POSTGRES_PASSWORD GRAFANA_PASSWORD GRAFANA_SECRET_KEY > $@
	@echo "Wrote new secrets to .env."

# Pins the newest versions that pyproject.toml allows.
constraints:
	rm -rf .venv
	$(PYTHON) -m venv .venv
	$(PIP) --editable '.[dev]'
	$(BIN)/pip freeze --exclude-editable > constraints.txt

$(UV):
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Gatekeeper needs Python 3.11 or later: try make PYTHON=python3.11")'
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(PIP) --constraint constraints.txt uv

$(RUNNABLE): pyproject.toml constraints.txt | $(UV)
	@echo "Installing into .venv ..." >&2
	@$(INSTALL) --constraint constraints.txt --editable .
	@touch $@

$(INSTALLED): $(RUNNABLE)
	@$(INSTALL) --constraint constraints.txt --editable '.[dev]'
	@touch $@
