# Every target builds .venv first if it has to. To choose the Python: make PYTHON=python3.12 demo
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/installed

.PHONY: demo lab test notebooks benchmark

demo: $(READY)
	$(BIN)/gentools demo

lab: $(READY)
	$(BIN)/gentools lab

test: export GENTOOLS_PROFILE ?= ci
test: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest
	$(BIN)/pytest --nbval-lax --nbval-current-env --nbval-cell-timeout=600 notebooks

# A widget cannot live without a kernel, so its state and its cell's output are not stored.
notebooks: export GENTOOLS_PROFILE = laptop
notebooks: export PATH := $(abspath $(BIN)):$(PATH)
notebooks: $(READY)
	$(BIN)/jupyter nbconvert --inplace --execute notebooks/*.ipynb \
		--ExecutePreprocessor.store_widget_state=False --ExecutePreprocessor.record_timing=False
	$(BIN)/jupyter nbconvert --inplace --coalesce-streams notebooks/*.ipynb \
		--TagRemovePreprocessor.enabled=True --TagRemovePreprocessor.remove_all_outputs_tags=widget

benchmark: $(READY)
	$(BIN)/python benchmarks/one_minute.py mnist fashion-mnist
	$(BIN)/python benchmarks/widget.py

$(READY): pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("gentools needs Python 3.11 or newer. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --editable '.[test]'
	touch $@
