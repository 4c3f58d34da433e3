PYTHON ?= python3
BIN := .venv/bin
VENV := .venv/.ready
TOOLS := .tools/.ready

.PHONY: demo tensorflow recipes docs test test-slow fuzz lint clean

demo: $(VENV)
	$(BIN)/isaforge build variants/mandelbrot.yaml -o out/demo \
		--python "$$($(BIN)/python -c 'import sysconfig; print(sysconfig.get_python_version())')"
	$(BIN)/isaforge resolve mandelbrot -c out/demo/channel -c conda-forge

# A conda with the plugin, a plain install for a Core 2, and a run as that CPU.
tensorflow: $(VENV) $(TOOLS)
	test -x out/conda/bin/conda || .tools/bin/micromamba create --yes --quiet \
		--root-prefix .cache/mamba --prefix ./out/conda \
		$${SSL_CERT_FILE:+--ssl-verify "$$SSL_CERT_FILE"} -c conda-forge conda
	$(BIN)/isaforge conda enable --conda out/conda/bin/conda
	rm -rf out/tensorflow
	ISAFORGE_CPU=core2 out/conda/bin/conda create --yes --quiet --prefix ./out/tensorflow \
		--override-channels -c conda-forge tensorflow
	$(BIN)/isaforge run --cpu core2 -- out/tensorflow/bin/python examples/multiply.py

recipes: $(VENV)
	for spec in variants/*.yaml; do \
		$(BIN)/isaforge generate $$spec -o recipes/$$(basename $$spec .yaml) || exit; \
	done
	$(BIN)/isaforge generate variants/mandelbrot.yaml -o recipes/mandelbrot-feedstock --feedstock

docs: $(VENV)
	$(BIN)/python scripts/write_reference.py

test: $(VENV) $(TOOLS)
	$(BIN)/pytest -n auto --dist loadfile

test-slow: $(VENV) $(TOOLS)
	$(BIN)/pytest -m slow

# The C extension and the readers of binaries, under AddressSanitizer: `make fuzz SECONDS=600`.
fuzz: $(VENV)
	$(BIN)/python scripts/fuzz.py $(or $(SECONDS),60)

lint: $(VENV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# One script of benchmarks/ by name: `make bench-startup`. pip would have compiled the package.
bench-%: $(VENV) $(TOOLS)
	$(BIN)/python -m compileall -q src
	PATH="$(CURDIR)/$(BIN):$$PATH:$(CURDIR)/.tools/bin" python benchmarks/$*.py

clean:
	rm -rf .venv .tools .cache out

$(VENV): pyproject.toml setup.py
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet "pip>=25.1"
	PYTHONWARNINGS="ignore:Editable installation" $(BIN)/pip install --quiet --editable . --group dev
	touch $@

$(TOOLS): scripts/install_tools.py | $(VENV)
	$(BIN)/python scripts/install_tools.py $(CURDIR)/.tools
	touch $@
