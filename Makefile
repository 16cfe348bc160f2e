PYTHON ?= python3
WINDOWS_PYTHON ?= wine python.exe
BIN := .venv/bin
PIP_INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: run test test-slow test-cluster test-install test-real test-released test-windows fuzz lint docs benchmark install

run: .venv/.runs
	$(BIN)/turnlab predict acts-en docs/call.txt
	$(BIN)/turnlab run quickstart
	$(BIN)/turnlab report

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadgroup -m 'not slow'

test-slow: install
	$(BIN)/pytest --numprocesses 2 --dist loadgroup -m slow
	$(BIN)/pytest tests/latex tests/ui tests/windows

test-cluster: install
	$(BIN)/pytest tests/cluster

test-install: install
	$(BIN)/pytest tests/install

# LLAMA_SERVER names llama.cpp's server, if it is not on the PATH.
test-llm-server: install
	$(BIN)/pytest tests/llm_server

test-real: install
	$(BIN)/pytest tests/real

test-released: install
	$(BIN)/pytest tests/released

fuzz: install
	$(BIN)/python benchmarks/reading_fuzz.py 4000

# WINDOWS_PYTHON starts a Windows Python that has turnlab[dev] installed, as under Wine.
test-windows:
	$(WINDOWS_PYTHON) -m pytest tests/windows

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npx --yes @biomejs/biome@2.6.12 ci --error-on-warnings

docs: install
	$(BIN)/python docs/list_commands.py > docs/commands.md

benchmark: install
	$(BIN)/python benchmarks/hmm_speed.py
	$(BIN)/python benchmarks/hmm_growth.py
	$(BIN)/python benchmarks/neural_speed.py
	$(BIN)/python benchmarks/tagger_speed.py
	$(BIN)/python benchmarks/learning_curve.py dihana 3 10 30 100 300 723
	$(BIN)/python benchmarks/confidence.py
	$(BIN)/python benchmarks/acts_en.py
	$(BIN)/python benchmarks/few_labels.py --corpora dihana swda
	$(BIN)/python benchmarks/codebooks.py casino casino-30
	$(BIN)/python benchmarks/code_audits.py
	$(BIN)/python benchmarks/agreement.py
	$(BIN)/python benchmarks/team_audit.py
	$(BIN)/python benchmarks/exchange.py
	$(BIN)/python benchmarks/labelling.py keys
	$(BIN)/python benchmarks/assistants.py
	$(BIN)/python benchmarks/predict_memory.py
	$(BIN)/python benchmarks/long_dialogue_memory.py
	$(BIN)/python benchmarks/reading_growth.py
	$(BIN)/python benchmarks/model_memory.py
	$(BIN)/python benchmarks/span_ceiling.py
	$(BIN)/python benchmarks/study_speed.py
	$(BIN)/python benchmarks/pruning.py
	$(BIN)/python benchmarks/kills.py
	$(BIN)/python benchmarks/report_size.py

install: .venv/.develops

.venv/.runs: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	@echo "Installing turnlab and its dependencies into .venv. This takes a few minutes."
	$(PIP_INSTALL) .
	touch $@

.venv/.develops: .venv/.runs
	@echo "Installing the tools for tests and the extras."
	$(PIP_INSTALL) '.[audio,dev,ray]'
	touch $@
