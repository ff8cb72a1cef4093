# A thin front for CMake. The README describes the targets.
JOBS ?= $(shell nproc)
TOOLKIT = $(shell scripts/toolkit.sh)
PYTEST = scripts/pytest.sh
HERE = $(shell uname -n):$(CURDIR)
CONFIGURE = cmake -S . -G Ninja -DCUWHY_TOOLKIT="$(TOOLKIT)" $(CMAKE_FLAGS)

HAS_GPU = test -e /dev/nvidiactl -o -e /dev/dxg

.PHONY: all setup demo gpu-programs test test-gpu bench lint clean

all: build/build.ninja
	cmake --build build -j $(JOBS)

setup:
	scripts/setup.sh

build/build.ninja: | setup
	$(CONFIGURE) -B build
	echo "$(HERE)" > build/made-on

build/sanitize/build.ninja: | setup
	$(CONFIGURE) -B build/sanitize -DCUWHY_SANITIZE=ON

demo: all
	@if $(HAS_GPU); then \
	    cmake --build build --target program-late_escape && \
	    echo "Running tests/programs/late_escape.cu on this machine's GPU:" && \
	    { build/bin/cuwhy run --keep build/demo --error-exitcode 3 -- build/programs/late_escape; [ $$? = 3 ]; }; \
	else \
	    echo "No GPU here, so this replays a capture of tests/programs/late_escape.cu, recorded on an H100:" && \
	    build/bin/cuwhy explain tests/data/captures/late_escape.cuwhy; \
	fi

gpu-programs: all
	cmake --build build -j $(JOBS) --target gpu-programs

# A build that was made elsewhere is used as it is.
test-gpu:
	@$(HAS_GPU) || { echo "make test-gpu needs an NVIDIA GPU."; exit 2; }
	@if [ ! -e build/bin/cuwhy ] || grep -qsxF "$(HERE)" build/made-on; then $(MAKE) gpu-programs; fi
	@test -e build/programs/exceptions || { echo "Run 'make gpu-programs' where build/ was made."; exit 2; }
	$(PYTEST) tests/gpu $(PYTEST_FLAGS)

test: gpu-programs build/sanitize/build.ninja
	cmake --build build/sanitize -j $(JOBS) --target all test-programs
	ctest --test-dir build --output-on-failure -j $(JOBS)
	ctest --test-dir build/sanitize --output-on-failure -j $(JOBS)
	CUWHY_BUILD=build/sanitize $(PYTEST) tests/cli
	$(PYTEST) tests

bench: all
	@! { $(HAS_GPU); } || cmake --build build -j $(JOBS) --target gpu-programs
	python3 bench/all.py $(BENCH_FLAGS)

lint: all
	scripts/lint.sh

clean:
	rm -rf build

include packaging/packaging.mk
