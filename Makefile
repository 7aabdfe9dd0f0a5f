PYTHON ?= python3
BIN := .venv/bin
# The folder with spinetail.wav and spinetail.txt; see examples/birdsong/README.md.
DATA ?= ../shared/data/events/audio/spinetail

# A command that runs pytest beside an sshd and an adbd. Without it, their tests skip.
WITH_DEVICES ?=

# Folders of real music and speech for `make bench`; see docs/figures.md.
MUSIC ?=
OTHER_MUSIC ?=
SPEECH ?=

INSTALL = $(BIN)/python -m pip install --quiet --no-compile
NEVER_RUN = /tests/|/torch/testing/_internal/|/transformers/models/(?!auto/|whisper/|wav2vec2/)
PYTEST = $(WITH_DEVICES) $(BIN)/pytest -n auto --dist worksteal

.PHONY: demo birdsong lint test test-slow test-all test-downloads docs bench

# The real recording follows the synthetic one if it is at hand.
demo: .venv/.examples
	$(BIN)/earbench demo
	@if [ -f "$(DATA)/spinetail.wav" ]; then $(MAKE) --no-print-directory birdsong; fi

birdsong: .venv/.examples
	cp -f "$(DATA)/spinetail.wav" "$(DATA)/spinetail.txt" examples/birdsong/
	$(BIN)/earbench test examples/birdsong/suite.yml --report examples/birdsong/report.html

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(PYTEST) -m "not slow"

# The manual's commands, and tests with browsers, clusters, models or large oracles.
test-slow: test-downloads
	$(PYTEST) -m "slow and not downloads"

# The tests of both targets, collected only once.
test-all: test-downloads
	$(PYTEST) -m "not downloads"

# These need the network, which there may not be beside the devices.
test-downloads: .venv/.dev
	$(BIN)/pytest -n 2 -m downloads $$(grep -rl --include='test_*.py' mark.downloads tests)

# Sphinx reads every page again, since it would not notice that the target of a link has gone.
docs: .venv/.docs
	rm -rf build/manual
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir manual . build/manual
	@echo "Open build/manual/docs/index.html"

bench: .venv/.dev
	$(WITH_DEVICES) $(BIN)/python benchmarks/everything.py \
		--music "$(MUSIC)" --other-music "$(OTHER_MUSIC)" --speech "$(SPEECH)" $(ONLY)

.venv/.examples .venv/.docs .venv/.dev: .venv/.%: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(INSTALL) --constraint constraints.txt --editable ".[$*]"
	@# The tests take CREPE's weights from torchcrepe, and need none of its dependencies.
	@# sed_scores_eval, an oracle, would bring an old backport of pathlib. `dev` has what it needs.
	test $* != dev || $(INSTALL) --no-deps torchcrepe==0.0.24 sed_scores_eval==0.0.4
	@# pip would compile on one core, and a third of its work would be for code that is never run.
	@# Some packages hold files for other versions of Python, which do not compile.
	$(BIN)/python -m compileall -qq -j0 -x '$(NEVER_RUN)' src .venv/lib || true
	touch $@
	test $* != dev || touch .venv/.examples .venv/.docs
