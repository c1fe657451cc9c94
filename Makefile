PYTHON ?= python3
BIN := .venv/bin
CORE := pyproject.toml CMakeLists.txt $(shell find core -type f)
TOOLS := scikit-build-core nanobind cmake ninja
INSTALL := PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/pip install --quiet --no-build-isolation \
	--config-settings=build-dir=build/core

.PHONY: demo test lint dev stub clean

demo: .venv/.installed
	$(BIN)/masame fit examples/penguins.csv --target body_mass_g

test: lint
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --quiet --numprocesses 2 --dist loadfile

lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

dev: .venv/.developing

# The core's type stub is generated from its bindings.
stub: dev
	$(BIN)/python -m nanobind.stubgen --quiet --module masame._core --output-file src/masame/_core.pyi
	$(BIN)/ruff check --quiet --fix src/masame/_core.pyi
	$(BIN)/ruff format --quiet src/masame/_core.pyi

clean:
	rm -rf .venv build

.venv/.created:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade pip $(TOOLS)
	@touch $@

.venv/.installed: $(CORE) | .venv/.created
	@echo "Installing masame and building its core (a few minutes the first time)"
	$(INSTALL) --editable .
	@touch $@

.venv/.developing: $(CORE) | .venv/.created
	$(INSTALL) --config-settings=cmake.define.MASAME_WERROR=ON --editable '.[dev]'
	@touch $@ .venv/.installed
