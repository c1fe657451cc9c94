PYTHON ?= python3
BIN := .venv/bin
CORE := pyproject.toml CMakeLists.txt $(shell find core -type f)
TOOLS := scikit-build-core nanobind cmake ninja
INSTALL := PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/pip install --quiet --no-build-isolation \
	--config-settings=build-dir=build/core

.PHONY: demo test lint sanitize bench bench-quick dev stub clean

demo: .venv/.installed
	@mkdir -p build
	$(BIN)/masame fit examples/penguins.csv --target body_mass_g \
		--out build/penguins.json --report build/penguins.html

test: lint
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --quiet --numprocesses 2 --dist loadfile

lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The tests that reach the core, on a build with AddressSanitizer and UBSan. Python is not built
# with them, so their runtime is loaded first. Without `site`, the editable install is not found.
CORE_TESTS := tests/fit tests/model tests/data/test_table.py tests/estimators/test_trees.py
sanitize: dev
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/pip install --quiet --no-build-isolation --no-deps --upgrade \
		--target build/sanitized --config-settings=build-dir=build/sanitized-core \
		--config-settings=cmake.define.MASAME_SANITIZE=ON .
	LD_PRELOAD="$$($(CXX) -print-file-name=libasan.so) $$($(CXX) -print-file-name=libstdc++.so)" \
	ASAN_OPTIONS=detect_leaks=0 OPENBLAS_NUM_THREADS=1 \
	PYTHONPATH="$(CURDIR)/build/sanitized:$$(echo $(CURDIR)/.venv/lib/python*/site-packages)" \
		$(BIN)/python -S -m pytest --quiet --capture=sys $(CORE_TESTS)

# For example: make bench SUITES=trees
bench: .venv-bench/.installed
	.venv-bench/bin/python -m benchmarks $(SUITES)

bench-quick: .venv-bench/.installed
	.venv-bench/bin/python -m benchmarks --quick $(SUITES)

dev: .venv/.developing

# The core's type stub is generated from its bindings.
stub: dev
	$(BIN)/python -m nanobind.stubgen --quiet --module masame._core --output-file src/masame/_core.pyi
	$(BIN)/ruff check --quiet --fix src/masame/_core.pyi
	$(BIN)/ruff format --quiet src/masame/_core.pyi

clean:
	rm -rf .venv .venv-bench build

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

.venv-bench/.installed: $(CORE) benchmarks/requirements.txt $(shell find src -type f -not -name '*.pyc')
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install --quiet --upgrade pip $(TOOLS)
	PATH="$(CURDIR)/.venv-bench/bin:$$PATH" .venv-bench/bin/pip install --quiet --no-build-isolation \
		--config-settings=build-dir=build/bench-core --requirement benchmarks/requirements.txt '.[dask]'
	@touch $@
