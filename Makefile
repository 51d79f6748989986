CACHE   := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/fumehood
BIN     := .venv/bin
UV      := $(CACHE)/bootstrap/bin/uv
PYTHON_VERSION := $(shell cat .python-version)
# The name includes the version, so an environment from another Python never counts as up to date.
VENV_STAMP := .venv/.ready-$(PYTHON_VERSION)
# What the checks need from conda-forge. requirements/checkers has those from npm.
CHECKERS := nodejs=26 regal=0.39.0 shellcheck=0.11.0 statix=0.5.8 deadnix=1.3.1 \
	docker-cli=29.5.2 docker-compose=5.5.1 docker-buildx=0.34.1
TOOLS   := .venv/tools
OPA      = $$($(BIN)/python -m appliance.host.programs opa)

.PHONY: setup programs demo lint test test-native test-compose test-long bench reference lock lock-image

setup: programs $(TOOLS)/.ready

programs: $(VENV_STAMP)
	@$(BIN)/fumehood setup

$(VENV_STAMP): pyproject.toml requirements/bootstrap.txt requirements/dev.txt
	@scripts/make-venv "$(CACHE)"
	@touch $@

$(TOOLS)/.ready: $(VENV_STAMP) Makefile requirements/checkers/package-lock.json
	@$(BIN)/python appliance/host/conda.py $(TOOLS) $(CHECKERS)
	@cp requirements/checkers/package*.json $(TOOLS)
	@cd $(TOOLS) && PATH="$$PWD/bin:$$PATH" npm ci --silent --ignore-scripts --no-audit --no-fund
	@touch $@

demo: programs
	@$(BIN)/fumehood demo

lint: export PATH := $(CURDIR)/$(TOOLS)/node_modules/.bin:$(CURDIR)/$(TOOLS)/bin:$(PATH)
lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	tsc --project appliance/browser/injected
	tsc --project appliance/server/console/static
	biome ci --error-on-warnings
	shellcheck .ci/run scripts/* images/build/export images/build/run-apt images/build/install-*
	$(OPA) fmt --fail --list policies
	$(OPA) check --strict --ignore '*.yaml' policies
	$(OPA) test --ignore '*.yaml' policies
	REGAL_DISABLE_VERSION_CHECK=1 regal lint policies
	statix check flake.nix && statix check images/nix
	deadnix --fail flake.nix images/nix

# These run concurrently, since the linters use one core and the compose suite mostly waits for Docker.
test: setup
	@$(MAKE) --no-print-directory --jobs=3 --output-sync lint test-native test-compose

test-native: setup
	$(BIN)/pytest -q -n 3 --dist loadfile --ignore tests/e2e

test-compose: setup
	$(BIN)/pytest -q -p no:cacheprovider tests/e2e

test-long: setup
	$(BIN)/pytest -q -m long

bench: setup
	@$(BIN)/python -m compileall -q appliance proxy_addons
	@$(BIN)/python -m benchmarks.compare --chart docs/speed.svg
	@for part in overhead parts many policy; do $(BIN)/python -m benchmarks.$$part || exit; done

reference: $(VENV_STAMP)
	$(BIN)/python -m appliance.tools.reference >docs/reference.md

# The locks hold versions and hashes but no URLs, so they work with any package index.
COMPILE = $(UV) pip compile --quiet --upgrade --universal --generate-hashes --no-header --no-annotate \
	--python-version $(or $(1),$(PYTHON_VERSION))
INDEX   = $$($(CACHE)/bootstrap/bin/python -c 'from pip._internal.models.index import PyPI; print(PyPI.simple_url)')
lock: $(VENV_STAMP)
	$(call COMPILE,3.10) requirements/bootstrap.in -o requirements/bootstrap.txt
	$(COMPILE) requirements/build.in -o requirements/build.txt
	$(COMPILE) requirements/examples.in -o requirements/examples.txt
	$(COMPILE) requirements/jupyterlab.in -o requirements/jupyterlab.txt
	$(COMPILE) requirements/atheris.in -o requirements/atheris.txt
	$(COMPILE) requirements/schemathesis.in -o requirements/schemathesis.txt
	$(COMPILE) requirements/streamlit.in -o requirements/streamlit.txt
	$(COMPILE) requirements/marimo.in -o requirements/marimo.txt
	$(COMPILE) --no-deps requirements/miniwob.in -o requirements/miniwob.txt
	$(COMPILE) pyproject.toml -o requirements/runtime.txt
	$(COMPILE) pyproject.toml --group dev -c requirements/runtime.txt -o requirements/dev.txt
	$(BIN)/python images/nix/lock_wheels.py $(INDEX) >.venv/wheels.json
	mv .venv/wheels.json images/nix/wheels.json

lock-image: $(VENV_STAMP)
	$(BIN)/python images/build/lock_conda.py
	scripts/lock-debian
