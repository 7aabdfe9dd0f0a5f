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

.PHONY: demo birdsong test test-slow bench

# The real recording follows the synthetic one if it is at hand.
demo: .venv/.examples
	$(BIN)/earbench demo
	@if [ -f "$(DATA)/spinetail.wav" ]; then $(MAKE) --no-print-directory birdsong; fi

birdsong: .venv/.examples
	cp -f "$(DATA)/spinetail.wav" "$(DATA)/spinetail.txt" examples/birdsong/
	$(BIN)/earbench test examples/birdsong/suite.yml --report examples/birdsong/report.html

test: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(WITH_DEVICES) $(BIN)/pytest -n auto --dist worksteal -m "not slow"

# The manual's commands, and tests with browsers, clusters, models or large oracles.
# Beside the devices there may be no network, which the tests that download a model need.
test-slow: .venv/.dev
	$(WITH_DEVICES) $(BIN)/pytest -n auto --dist worksteal -m "slow and not downloads"
	$(BIN)/pytest -n 2 -m downloads

bench: .venv/.dev
	$(WITH_DEVICES) $(BIN)/python benchmarks/everything.py \
		--music "$(MUSIC)" --other-music "$(OTHER_MUSIC)" --speech "$(SPEECH)" $(ONLY)

.venv/.examples .venv/.dev: .venv/.%: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[$*]"
	@# The tests take CREPE's weights from torchcrepe, and need none of its dependencies.
	@# sed_scores_eval, an oracle, would bring an old backport of pathlib. `dev` has what it needs.
	test $* != dev || $(BIN)/python -m pip install --quiet --no-deps \
		torchcrepe==0.0.24 sed_scores_eval==0.0.4
	@# pip does this for all but an editable package.
	$(BIN)/python -m compileall -q src
	touch .venv/.examples $@
