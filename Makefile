PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
USABLE := .venv/.usable

.PHONY: demo test test-ray lint docs install

demo: $(USABLE)
	$(BIN)/audit demo

test: $(INSTALLED)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

# Ray and MinIO may probe outside addresses, so they get a network of only loopback.
test-ray: $(INSTALLED)
	$(BIN)/python -c 'from auditor.inputs.models.pretrained import resolve; resolve("resnet18", "")'
	RAY_USAGE_STATS_ENABLED=0 unshare --map-root-user --net \
		sh -c 'ip link set lo up && exec $(BIN)/pytest -n 3 --dist loadfile tests/cluster'

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy auditor
	$(BIN)/lint-imports

docs: $(INSTALLED)
	$(BIN)/python docs/generate.py

install: $(INSTALLED)

$(INSTALLED): pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --disable-pip-version-check -e '.[dev]'
	touch $@ $(USABLE)

$(USABLE): pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --disable-pip-version-check -e .
	touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: name one, as in `make PYTHON=python3.12`.")'
	$(PYTHON) -m venv .venv
