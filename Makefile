# Every target first creates .venv if it is missing or older than the requirements. `make book`
# installs only what the build needs, which leaves out torch.
ifeq ($(OS),Windows_NT)  # in a POSIX shell, such as Git Bash
PYTHON ?= python
BIN := .venv/Scripts
else
PYTHON ?= python3
BIN := .venv/bin
endif
JOBS ?= 2
READY := .venv/.ready
READY_TO_BUILD := .venv/.ready-to-build
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1

.PHONY: book test test-readers test-browser pdf lab refresh figures benchmark

# Build the HTML from the stored outputs, with warnings as errors.
book: $(READY_TO_BUILD)
	rm -rf _build/html
	$(BIN)/jupyter-book build . --all --warningiserror --keep-going --quiet
	@echo "The book is at file://$(CURDIR)/_build/html/index.html"

# Print the book as _build/iclnb.pdf, in a few minutes and 4 GB. It needs Chromium or Chrome.
pdf: $(READY) book
	$(BIN)/python book/_tools/pdf.py

# Lint, check types, and run the tests and every notebook, on JOBS cores.
test: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy iclnb
	$(ONE_THREAD) $(BIN)/pytest --nbval -q -n $(JOBS) --durations=10

# Run the pages as readers do: downloaded, with other settings, and out of order.
test-readers: $(READY)
	$(ONE_THREAD) $(BIN)/pytest -q -n $(JOBS) --dist=load -m readers tests/readers

# Open every built page, and JupyterLab, in headless Chromium.
test-browser: $(READY) book
	$(ONE_THREAD) $(BIN)/pytest -q -m browser tests/browser

# Open the chapters in JupyterLab.
lab: $(READY)
	$(BIN)/jupyter-lab book/index.ipynb --ServerApp.root_dir=. --config=book/_tools/lab/config.py

# Run the pages and store their outputs: all of them, or those named in PAGES. Then write
# the claim index.
refresh: $(READY)
	$(BIN)/python book/_tools/refresh.py $(PAGES)
	$(BIN)/python book/_tools/write_index.py

# Finish the stored runs at the paper's sizes (hours, resumable), then export the figures.
figures: $(READY)
	$(BIN)/python book/_scripts/figure2.py
	$(BIN)/python book/_scripts/figure4.py
	$(BIN)/python book/_scripts/figure6.py
	$(BIN)/python book/_scripts/export_figures.py

# Time the engine against its baselines.
benchmark: $(READY)
	$(BIN)/python book/_scripts/benchmark.py

$(READY_TO_BUILD): book/requirements.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -r book/requirements.txt
	$(BIN)/python -m pip install --quiet --no-deps -e .
	touch $@

$(READY): requirements.txt $(READY_TO_BUILD)
	$(BIN)/python -m pip install --quiet -r requirements.txt
	touch $@
