# Every target sets up what it needs, in .venv.
PYTHON ?= python3
EXPERIMENT ?= nodes
OUT ?= out/cluster
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH):$(HOME)/.cargo/bin

INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
KERNEL := --manifest-path kernel/Cargo.toml
FUZZ := --manifest-path kernel/fuzz/Cargo.toml
FUZZ_SECONDS ?= 600
KERNEL_SOURCES := $(wildcard kernel/Cargo.* kernel/*/Cargo.toml) $(shell find kernel/*/src -name '*.rs')
RUST_NEEDED := $(shell sed -n 's/^rust-version = "\(.*\)"/\1/p' kernel/Cargo.toml)

.PHONY: run install dist experiments peers bench cluster-up cluster-experiment cluster-down
.PHONY: test test-quick test-containers test-ifma test-aarch64 chaos compare fuzz
.PHONY: lint format constraints notices clean rust

run: install
	@$(BIN)/python -P -m sigfleet.experiments.demo

install: .venv/installed

dist: install
	rm -f dist/sigfleet-*
	$(BIN)/maturin build --release --interpreter $(BIN)/python --out dist
	$(BIN)/maturin sdist --manifest-path kernel/binding/Cargo.toml --out dist

# More than the cores, since many tests wait for ranks, brokers and deadlines.
TEST_PROCESSES ?= 4
test: install .venv/dev-tools
	cargo test $(KERNEL) --locked --quiet --workspace --exclude sigfleet-kernel
	$(BIN)/pytest --numprocesses $(TEST_PROCESSES)

# These need no ranks, brokers or containers, and leave out the long sweeps of the arithmetic.
QUICK_TESTS := common worker schemes test_api.py test_surface.py \
  $(addprefix kernel/test_,ambiguity.py encodings.py envelopes.py keyrings.py tables.py trust.py) \
  master/test_*.py pipeline/replay service/test_batcher.py service/test_topics.py
test-quick: install .venv/dev-tools
	$(BIN)/pytest --quiet --numprocesses auto $(wildcard $(addprefix tests/,$(QUICK_TESTS))) \
	  --ignore tests/schemes/test_streams.py --ignore tests/common/test_extras.py

# For a CPU with AVX-512 but no IFMA.
WITH_IFMA := $(CURDIR)/tests/support/ifma/run
test-ifma: install .venv/dev-tools
	$(WITH_IFMA) true
	CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUNNER=$(WITH_IFMA) \
	  cargo test $(KERNEL) --locked --quiet -p sigfleet-arithmetic -p sigfleet-ecdsa
	$(WITH_IFMA) $(BIN)/pytest tests/kernel tests/test_vectors.py

AARCH64 := aarch64-unknown-linux-gnu
test-aarch64: | rust
	@test -d "$$(rustc --print target-libdir --target $(AARCH64))" || \
	  { echo "Rust's library for aarch64 is missing: rustup target add $(AARCH64)" >&2; exit 1; }
	@command -v aarch64-linux-gnu-gcc > /dev/null && command -v qemu-aarch64 > /dev/null || \
	  { echo "A linker or emulator is missing: apt install gcc-aarch64-linux-gnu qemu-user" >&2; exit 1; }
	CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc \
	CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER="qemu-aarch64 -L /usr/aarch64-linux-gnu" \
	  cargo test $(KERNEL) --locked --quiet --target $(AARCH64) -p sigfleet-arithmetic -p sigfleet-ecdsa -p sigfleet-records

RUNS ?= 100
SEED ?= 0
chaos: install .venv/dev-tools
	@$(BIN)/python -m tests.chaos $(RUNS) $(SEED)

COUNT ?= 11000000
compare: install .venv/dev-tools
	@$(BIN)/python -m tests.compare --count $(COUNT) --seed $(SEED) $(OPTIONS)

lint: install .venv/dev-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/python kernel/circles.py
	cargo fmt $(KERNEL) --all --check
	cargo clippy $(KERNEL) --locked --quiet --workspace --all-targets -- -D warnings
	cargo fmt $(FUZZ) --check
	cargo clippy $(FUZZ) --locked --quiet --no-default-features --target-dir kernel/target -- -D warnings

format: .venv/dev-tools
	$(BIN)/ruff check --select I --fix .
	$(BIN)/ruff format .
	cargo fmt $(KERNEL) --all

# A peer that cannot be installed is named in the results.
peers: install
	-@$(INSTALL) --group peers

bench: peers
	@$(BIN)/sigfleet bench --out out/bench $(OPTIONS)

experiments: install
	@$(BIN)/sigfleet experiment all --out out

# These three need only Docker. EXPERIMENT is what follows `sigfleet experiment`.
cluster-up:
	@deploy/cluster start-all

cluster-experiment:
	@deploy/cluster experiment "$(OUT)" $(EXPERIMENT)

cluster-down:
	@deploy/cluster remove-all

test-containers: dist .venv/dev-tools
	WHEEL=$$(echo dist/*.whl) $(BIN)/pytest -m containers tests/deploy

fuzz: fuzz-json fuzz-framing fuzz-envelopes fuzz-keyring

fuzz-%: | rust
	cargo fuzz --version || cargo install --locked cargo-fuzz
	mkdir -p kernel/fuzz/corpus/$*
	cd kernel && cargo fuzz run --sanitizer none --debug-assertions $* fuzz/corpus/$* records/tests/samples/$* \
	  -- -max_total_time=$(FUZZ_SECONDS) -timeout=10 -print_final_stats=1

constraints: install .venv/dev-tools
	$(BIN)/python -m pip install --quiet --upgrade --upgrade-strategy eager --group dev --group peers --editable '.[all]'
	sed -i.old '1!d' constraints.txt && rm constraints.txt.old
	$(BIN)/python -m pip freeze --all --exclude-editable --exclude setuptools >> constraints.txt

notices: .venv/created
	$(BIN)/python kernel/notices.py > THIRD-PARTY-NOTICES

clean:
	rm -rf .venv kernel/target sigfleet/*.so

.venv/created: constraints.txt | rust
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("sigfleet needs Python 3.11 or later; name one, as in: make run PYTHON=python3.12")'
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(INSTALL) --upgrade pip maturin
	@touch $@

.venv/installed: .venv/created pyproject.toml $(KERNEL_SOURCES)
	@echo "Building the kernel, which takes about four minutes on two cores."
	@$(INSTALL) --no-build-isolation --editable '.[service,experiments,parquet]'
	@$(BIN)/python -m compileall -q sigfleet/*.py $(dir $(wildcard sigfleet/*/__init__.py))
	@touch $@

.venv/dev-tools: .venv/created pyproject.toml
	@$(INSTALL) --group dev
	@touch $@

rust:
	@found=$$(cargo --version 2>/dev/null | cut -d' ' -f2); \
	if [ "$$(printf '%s\n' $(RUST_NEEDED) "$$found" | sort -V | head -n 1)" != $(RUST_NEEDED) ]; then \
	  echo "sigfleet needs Rust $(RUST_NEEDED) or later, and found $${found:-none}. Install it, then run make again:"; \
	  echo "  curl --proto '=https' --tlsv1.2 -sSf https://sh.rustup.rs | sh -s -- -y"; \
	  echo "or, if you have rustup: rustup update stable"; \
	  exit 1; \
	fi >&2
