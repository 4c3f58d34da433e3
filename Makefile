PYTHON ?= python3
BIN := .venv/bin
VENV := .venv/.ready
TOOLS := .tools/.ready

.PHONY: recipes demo test test-slow lint clean

demo: $(VENV)
	$(BIN)/isaforge build variants/mandelbrot.yaml -o out/demo \
		--python "$$($(BIN)/python -c 'import sysconfig; print(sysconfig.get_python_version())')"
	$(BIN)/isaforge resolve mandelbrot -c out/demo/channel -c conda-forge

recipes: $(VENV)
	for spec in variants/*.yaml; do \
		$(BIN)/isaforge generate $$spec -o recipes/$$(basename $$spec .yaml) || exit; \
	done

test: $(VENV) $(TOOLS)
	$(BIN)/pytest -n auto --dist loadfile

test-slow: $(VENV) $(TOOLS)
	$(BIN)/pytest -m slow

lint: $(VENV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# One script of benchmarks/ by name: `make bench-startup`.
bench-%: $(VENV) $(TOOLS)
	PATH="$(CURDIR)/$(BIN):$$PATH:$(CURDIR)/.tools/bin" python benchmarks/$*.py

clean:
	rm -rf .venv .tools .cache out

$(VENV): pyproject.toml setup.py
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet "pip>=25.1"
	$(BIN)/pip install --quiet --editable . --group dev
	touch $@

$(TOOLS): scripts/install_tools.py | $(VENV)
	$(BIN)/python scripts/install_tools.py $(CURDIR)/.tools
	touch $@
