PYTHON ?= python3

.PHONY: demo test lint wheel

demo: .venv-demo/installed
	.venv-demo/bin/caifeng demo

test: .venv/installed
	.venv/bin/pytest -n auto

lint: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

# The wheel, installed alone and run outside the checkout, beside a module that shares a folder's name.
wheel:
	set -e; away=$$(mktemp -d); trap 'rm -rf "$$away" build' EXIT; \
	$(PYTHON) -m venv "$$away/env"; \
	"$$away/env/bin/pip" wheel -q --no-deps -w "$$away" .; \
	"$$away/env/bin/pip" install -q "$$away"/caifeng-*.whl; \
	(cd "$$away"; echo 'raise SystemExit("the wrong models")' > models.py; env/bin/python -m caifeng demo)

.venv-demo/installed: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install -q -e .
	touch $@

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/pip install -q torch==2.13.0 -e '.[train,dev]'
	touch $@
