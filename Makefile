PYTHON ?= python3
UV := .tools/bin/uv
SYNC := $(UV) sync --frozen --inexact --compile-bytecode --python $(PYTHON)

.PHONY: serve notebooks test lint

serve: $(UV)
	$(SYNC)
	.venv/bin/workbench serve $(ARGS)

notebooks: $(UV)
	$(SYNC)
	.venv/bin/workbench notebooks $(ARGS)

test: $(UV)
	$(SYNC) --group test
	.venv/bin/pytest --numprocesses auto --maxprocesses 4 --dist loadgroup $(ARGS)

lint: $(UV)
	$(SYNC) --group lint
	$(UV) lock --check
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

# uv reads the lock. It gets an environment of its own, so nothing is installed system-wide.
$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/python -m pip install --quiet "uv>=0.13,<0.14"
