# Needs python3 and make. uv goes into .tools/, the Python packages into .venv/.
UV_VERSION := 0.13.15
UV ?= $(CURDIR)/.tools/bin/uv
export UV
FETCH_UV := $(if $(filter file,$(origin UV)),.tools/uv-$(UV_VERSION))
SYNC := "$(UV)" sync --frozen --inexact --extra sandbox --compile-bytecode
BIN := .venv/bin
# Many tests wait for real processes, so three workers keep two cores busy.
WORKERS ?= 3

.PHONY: help demo test lint generate bench soak install install-dev

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /make \1: /p' Makefile

demo: install ## Run the whole system on loopback; ARGS go to `provingfleet demo`
	@exec $(BIN)/provingfleet demo $(ARGS)

test: lint ## Lint, check the generated files, and run the tests; ARGS go to pytest
	$(BIN)/python -m provingfleet.sandbox.generate --check
	$(BIN)/pytest -n $(WORKERS) --dist loadfile --no-loadscope-reorder $(ARGS)

lint: install-dev ## Check style, types and the direction of imports
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

generate: install ## Write the CRDs, manifests/base and docs/reference/fields.md from the models and chart
	$(BIN)/python -m provingfleet.sandbox.generate

# The cost tables take longest, and come last.
COST := tests/benchmarks/cost.py
bench: install-dev ## Run every benchmark; the cost tables read OFFERS and KEEP
	@failed=0; for script in $(filter-out $(COST),$(wildcard tests/benchmarks/*.py)) $(COST); do \
	  echo "== $$script"; PYTHONPATH=. $(BIN)/python "$$script" || failed=1; \
	done; exit $$failed

soak: install-dev ## Run the fault soak, 1,000 days and 100 weeks; ARGS go to it
	$(BIN)/python -m tests.soak.run $(ARGS)

install: $(FETCH_UV) ## Put provingfleet and its kubectl plugin into .venv/bin
	$(SYNC) --no-dev

install-dev: $(FETCH_UV)
	$(SYNC)

.tools/uv-$(UV_VERSION):
	python3 -m venv --clear .tools
	.tools/bin/python -m pip install --quiet --disable-pip-version-check uv==$(UV_VERSION)
	@touch $@
