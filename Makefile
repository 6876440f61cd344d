PYTHON ?= python3
UV := .tools/bin/uv
SYNC := $(UV) sync --frozen --inexact --compile-bytecode --python $(PYTHON)
PYTEST := .venv/bin/pytest --numprocesses auto --maxprocesses 4 --dist loadgroup
SLOW := slow or peer or browser or notebook

.PHONY: serve notebooks test test-all lint

serve: $(UV)
	$(SYNC)
	.venv/bin/workbench serve $(ARGS)

notebooks: $(UV)
	$(SYNC)
	.venv/bin/workbench notebooks $(ARGS)

test: $(UV)
	$(SYNC) --group test
	$(PYTEST) -m "not ($(SLOW))" $(ARGS)

test-all: test
	$(SYNC) --group test --group peers --group cuda-check
	$(PYTEST) -m "$(SLOW)" $(ARGS)

lint: $(UV)
	$(SYNC) --group lint
	$(UV) lock --check
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports
	.venv/bin/python -m tools.check_docstrings

# uv reads the lock. It gets an environment of its own, so nothing is installed system-wide.
$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/python -m pip install --quiet "uv>=0.13,<0.14"
