# A thin layer over Meson. Each target first installs the Debian packages it lacks (scripts/packages.txt).

PREFIX ?= /usr/local
# Debian's pytest belongs to Debian's interpreter, which need not be the first on PATH.
PYTHON ?= /usr/bin/python3
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo)
CLANG := $(if $(shell command -v ccache),ccache )clang-16
NEED := scripts/install-packages
SETUP_FUZZERS := CC='$(CLANG)' meson setup -Dfuzz=true -Db_sanitize=address,undefined -Db_lundef=false
FUZZER_FLAGS := -fsanitize=fuzzer-no-link -fno-sanitize-recover=all
# The rest of libFuzzer's instrumentation helps in long runs, but slows the unit tests.
EDGES_ONLY := -fno-sanitize-coverage=trace-cmp,stack-depth,indirect-calls

export PATH := $(PATH):/usr/sbin

.PHONY: all sanitized arm64 test-arm64 demo test check fuzz bench install uninstall dist deb test-release lint format clean
.NOTPARALLEL:

all:
	@$(NEED) build
	@test -e build/build.ninja || meson setup build
	@ninja -C build dwell libdwell.so

# One instrumented build serves the unit tests, brief fuzzing and clang-tidy. A folder set up otherwise is made again.
sanitized:
	@$(NEED) build unit
	@grep -qs -e '$(EDGES_ONLY)' build-sanitized/build.ninja || { rm -rf build-sanitized; $(SETUP_FUZZERS) build-sanitized \
		-Dtests=true -Doptimization=1 -Dc_args='$(FUZZER_FLAGS) $(EDGES_ONLY)'; }
	@ninja -C build-sanitized

# Unoptimised, so that it is quick to build. ARM64_OPTIONS is read when the folder is first set up.
ARM64_OPTIONS ?= --buildtype plain
arm64:
	@$(NEED) build cross
	@scripts/arm64-sysroot build-arm64 arm64-sysroot
	@test -e build-arm64/build.ninja || meson setup build-arm64 $(ARM64_OPTIONS) \
		--cross-file build-arm64/sysroot.ini --cross-file scripts/arm64.ini
	@ninja -C build-arm64 dwell libdwell.so

# Optimised, or the emulated recorder falls behind its program.
test-arm64: all
	@test ! -e build-arm64/build.ninja || meson configure build-arm64 --buildtype debugoptimized
	@$(MAKE) --no-print-directory arm64 ARM64_OPTIONS='--buildtype debugoptimized'
	@$(NEED) arm64-guest
	@scripts/arm64-sysroot build-arm64 arm64-guest-sysroot
	@$(PYTHON) -B -m pytest tests/arm64

demo: all
	@$(NEED) demo
	@scripts/demo build/dwell

# make test SUITES="unit e2e"
test: all sanitized node_modules
	@$(NEED) e2e fuzz guest browser
	@scripts/install-runtimes
	@$(PYTHON) tests/run.py $(SUITES)

# The same as lint and test, but sooner: the linters take the CPU time that the tests leave idle.
check: all sanitized node_modules
	@$(NEED) e2e fuzz guest browser lint
	@scripts/install-runtimes
	@$(PYTHON) tests/run.py --lint $(SUITES)

# make fuzz FUZZ="--seconds 600 dwarf elf"
fuzz:
	@$(NEED) build unit fuzz
	@test -e build-fuzz/build.ninja || $(SETUP_FUZZERS) build-fuzz -Dc_args='$(FUZZER_FLAGS)'
	@ninja -C build-fuzz
	@PYTHONPATH=tests $(PYTHON) -B -m fuzz $(FUZZ)

# make bench BENCH="size memory"
bench: all node_modules
	@$(NEED) bench browser
	@$(if $(AS_ROOT),echo 'The benchmarks use BPF and so run under sudo.')
	@$(AS_ROOT) env PYTHONPATH=tests $(PYTHON) -B -m bench $(BENCH)

# make install PREFIX=/usr DESTDIR=/tmp/stage
install: all
	@meson configure build --prefix '$(PREFIX)'
	@DESTDIR='$(abspath $(DESTDIR))' meson install -C build

uninstall:
	@test -e build/build.ninja || meson setup build
	@meson configure build --prefix '$(PREFIX)'
	@ninja -C build build.ninja
	@scripts/uninstall build '$(DESTDIR)'

dist:
	@$(NEED) dist
	@scripts/dist build-dist

deb:
	@$(NEED) build dist deb
	@scripts/deb build-deb

# make test-release RELEASE="-k package"
test-release: all deb
	@$(NEED) guest release
	@$(AS_ROOT) $(PYTHON) -B -m pytest tests/release $(RELEASE)

# make lint LINTERS="format tidy"
lint: sanitized node_modules
	@$(NEED) lint
	@scripts/lint build-sanitized $(LINTERS)

format:
	@$(NEED) lint
	@scripts/lint --fix

clean:
	rm -rf build build-sanitized build-fuzz build-arm64 build-dist build-deb node_modules

node_modules: $(wildcard package-lock.json)
	@$(NEED) node
	npm ci --no-audit --no-fund
	@touch $@
