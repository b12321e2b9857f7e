# Each target sets up what it needs. docs/developing.md says what they do.

PYTHON ?= python3
JOBS ?= $(shell nproc)

VENV := .venv
BIN := $(VENV)/bin
C_FILES = $(shell find bench examples include src tests -name '*.[ch]' -o -name '*.cc')
MPI_FILES := bench/collectives/versus_mpi.c # built outside CMake, once for each MPI
PACKAGE_FILES = $(shell find cmake include src python -type f -not -name '*.pyc') CMakeLists.txt pyproject.toml README.md

# The packages of Debian that each kind of work needs.
BUILD_PACKAGES := gcc libc6-dev python3-venv
WHEEL_PACKAGES := $(BUILD_PACKAGES) libucx-dev
TEST_PACKAGES := $(WHEEL_PACKAGES) binutils clang clang-format clang-tidy cmake g++ git \
                 iproute2 libcmocka-dev libmpich-dev libzydis-dev ninja-build pkgconf

COMMA := ,
SANITIZERS := address,undefined
THREAD_TESTS := pool_test stream_test device_test execution_test collectives_test \
                group_faults_test group_tasks_test cliques_test job_test threads_test \
                execute_options_test
AARCH64_TESTS := emit_test evaluate_test module_test math_test execution_test product_routine_test \
                 convolution_routine_test fft_routine_test sort_routine_test attention_routine_test
TORCH_VERSIONS := 2.10 2.14
NEWEST_JAX := 0.12.2
ECOSYSTEM_JAX := 0.10.2 0.12.1 # the oldest, and the newest on which Flax can be imported
FUZZ_TARGETS := text bytecode protobuf saved thunks npy
FUZZ_SECONDS := 120
BASE := HEAD
# The suites that every device must pass.
DEVICE_TESTS := device_test kernels_test execution_test api_test libraries_test \
  cudnn_attention_test nccl_test
DEVICE_PYTESTS := $(patsubst %,tests/python/%_test.py,callback ffi indexing sort_and_fft)
PYTEST_FLAGS := -m 'not slow'

# $(call configure,folder,compiler,options)
configure = cmake -G Ninja -B build/$(1) -DCMAKE_C_COMPILER=$(2) -DPLAIT_WERROR=ON $(3) --log-level=WARNING
ctest = ctest --test-dir build/$(1) -j $(JOBS) --output-on-failure --timeout 900 --no-tests=error

.PHONY: demo gpt2 test test-quick test-full lint tidy format bench wheel clean \
        library test-clang test-sanitized test-threads test-aarch64 test-python test-install \
        test-torch test-jax test-cuda test-cuda-quick test-gpu build-cuda \
        test-packages bench-collectives fuzz browser same-kernels

demo: $(VENV)/installed
	$(BIN)/python examples/demo.py

bench: $(VENV)/installed library build/torch-2.14/ready
	$(BIN)/python bench/race.py bench/models $(BENCH_FLAGS)
	$(BIN)/python bench/race.py bench/reported $(BENCH_FLAGS)
	$(BIN)/python bench/race.py bench/sharded $(BENCH_FLAGS)
	$(BIN)/python bench/dispatch.py
	$(BIN)/python bench/growth.py
	$(BIN)/python bench/attention.py --torch build/torch-2.14/bin/python
	$(BIN)/python bench/collectives/psum.py
	$(BIN)/python bench/library.py
	cmake --install build/release --prefix build/installed >/dev/null
	$(BIN)/python bench/startup.py build/installed

gpt2: $(VENV)/installed $(VENV)/gpt2
	$(BIN)/python examples/gpt2.py --bandwidth $$($(BIN)/python bench/limits.py 500)

# Needs micromamba, for the two MPIs.
bench-collectives: export PLAIT_LIBRARY := $(CURDIR)/build/release/libplait.so
bench-collectives: export PYTHONPATH := $(CURDIR)/python
bench-collectives: TORCHRUN := build/torch-2.14/bin/python -m torch.distributed.run --standalone --nproc-per-node=2
bench-collectives: library build/mpich/bin/mpirun build/openmpi/bin/mpirun build/torch-2.14/ready
	$(PYTHON) bench/collectives/run.py all-reduce
	$(PYTHON) bench/collectives/run.py operations
	$(PYTHON) bench/collectives/run.py crowded
	$(TORCHRUN) bench/collectives/versus_gloo.py
	$(TORCHRUN) examples/ddp.py --backend gloo
	$(TORCHRUN) examples/ddp.py --backend plait
	$(PYTHON) bench/collectives/run.py hosts

test: lint test-clang test-sanitized test-python test-cuda-quick tidy

test-quick: test-clang test-python

test-full: export PLAIT_TEST_FULL := 1
test-full: PYTEST_FLAGS :=
test-full: browser test test-cuda test-threads test-aarch64 test-torch test-jax test-install

lint: test-packages $(VENV)/dev
	clang-format --dry-run --Werror $(C_FILES)
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/python tools/check_layers.py

tidy: test-packages
	$(call configure,clang,clang,-DPLAIT_TESTS=ON)
	printf '%s\n' $(filter-out $(MPI_FILES),$(filter %.c,$(C_FILES))) \
	  | xargs -P $(JOBS) -n 4 clang-tidy -p build/clang --quiet
	clang-tidy --quiet $(MPI_FILES) -- -std=gnu11 -Iinclude $$(pkgconf --cflags-only-I mpich)

format: test-packages $(VENV)/dev
	clang-format -i $(C_FILES)
	$(BIN)/ruff check --select I --fix
	$(BIN)/ruff format

library: test-packages
	$(call configure,release,gcc)
	cmake --build build/release -j $(JOBS) --target plait plait_command
	tools/check_library.sh build/release/libplait.so

test-clang: test-packages
	$(call configure,clang,clang,-DPLAIT_TESTS=ON)
	cmake --build build/clang -j $(JOBS)
	$(call ctest,clang)

test-sanitized: test-packages
	$(call configure,sanitized,gcc,-DPLAIT_TESTS=ON -DPLAIT_SANITIZE=$(SANITIZERS))
	cmake --build build/sanitized -j $(JOBS)
	$(call ctest,sanitized)

# The corpora in build/fuzz grow from run to run. An input that breaks a target is written beside them.
fuzz: test-packages
	@tools/need_packages.sh libclang-rt-dev
	$(call configure,fuzz,clang,-DPLAIT_TESTS=ON -DPLAIT_SANITIZE=$(SANITIZERS)$(COMMA)fuzzer-no-link)
	cmake --build build/fuzz -j $(JOBS) --target fuzzer
	for target in $(FUZZ_TARGETS); do \
	  mkdir -p build/fuzz/corpus/$$target; \
	  build/fuzz/tests/fuzz/fuzzer --target=$$target build/fuzz/corpus/$$target -verbosity=0 \
	    -max_total_time=$(FUZZ_SECONDS) -timeout=120 -entropic_scale_per_exec_time=1 \
	    -malloc_limit_mb=2147483647 -artifact_prefix=build/fuzz/$$target- || exit; \
	done

same-kernels: library $(VENV)/dev
	rm -rf build/base && mkdir -p build/base && git archive $(BASE) | tar -x -C build/base
	cmake -G Ninja -S build/base -B build/base/build --log-level=WARNING
	cmake --build build/base/build -j $(JOBS) --target plait_command
	$(BIN)/python tools/same_kernels.py build/base/build/bin/plait build/release/bin/plait \
	  $(wildcard bench/models/*.py bench/reported/*.py bench/sharded/*.py)

test-threads: test-packages
	$(call configure,threads,gcc,-DPLAIT_TESTS=ON -DPLAIT_SANITIZE=thread)
	cmake --build build/threads -j $(JOBS) --target $(THREAD_TESTS)
	$(call ctest,threads) -R '^($(subst $() ,|,$(THREAD_TESTS)))$$'

test-aarch64: test-packages
	@tools/need_packages.sh gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
	CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) tools/test_aarch64.sh build/aarch64 $(AARCH64_TESTS)

test-python: library $(VENV)/dev
	$(BIN)/pytest $(PYTEST_FLAGS)

# The C tests of CUDA are among those of test-clang. Without the toolkit there are none.
test-cuda-quick: test-clang $(VENV)/dev
	test ! -d build/clang/tests/cuda || $(BIN)/pytest -m 'not slow' tests/cuda

test-cuda: export PLAIT_TEST_FULL := 1
test-cuda: export CUDA_DOUBLE_CHECKS := 1
test-cuda: export PLAIT_LIBRARY := $(CURDIR)/build/cuda/libplait.so
test-cuda: build-cuda $(VENV)/dev
	$(call ctest,cuda) -L cuda
	$(BIN)/pytest tests/cuda
	PLAIT_BACKEND=cuda PLAIT_CUDA_PATH=$(CURDIR)/build/cuda/tests/cuda/doubles PLAIT_CUDA_CACHE= \
	  CUDA_DOUBLE_GPUS=1 $(BIN)/pytest -m 'not slow' $(DEVICE_PYTESTS)
	PLAIT_BACKEND=cuda PLAIT_CUDA_PATH=$(CURDIR)/build/cuda/tests/cuda/doubles PLAIT_CUDA_CACHE= \
	  CUDA_DOUBLE_GPUS=8 JAX_NUM_CPU_DEVICES=8 $(BIN)/pytest tests/python/collective_cases.py

# Needs a GPU. After `make build-cuda .venv/gpu`, it needs no network.
test-gpu: export PLAIT_TEST_GPU := 1
test-gpu: export PLAIT_BACKEND := cuda
test-gpu: export PLAIT_LIBRARY := $(CURDIR)/build/cuda/libplait.so
test-gpu: export PYTHONPATH := $(CURDIR)/python:$(CURDIR)/tests/python/plugins
test-gpu: build-cuda $(VENV)/gpu
	$(call ctest,cuda) -R '^($(subst $() ,|,$(DEVICE_TESTS)))$$'
	$(BIN)/pytest tests/cuda -k 'not nvrtc'
	$(BIN)/pytest -m 'not slow' $(DEVICE_PYTESTS)
	JAX_DEFAULT_MATMUL_PRECISION=highest $(BIN)/python bench/race.py bench/models --against xla-gpu

build-cuda: test-packages
	$(call configure,cuda,gcc,-DPLAIT_TESTS=ON -DPLAIT_CUDA=ON)
	cmake --build build/cuda -j $(JOBS)

test-torch: library $(TORCH_VERSIONS:%=build/torch-%/ready)
	for version in $(TORCH_VERSIONS); do build/torch-$$version/bin/python -m pytest tests/torch || exit; done
	build/torch-$(lastword $(TORCH_VERSIONS))/bin/python -m pytest tests/python/plugin_test.py -k torch

test-jax: export PLAIT_LIBRARY := $(CURDIR)/build/release/libplait.so
test-jax: library $(patsubst %,build/jax-%/ready,$(ECOSYSTEM_JAX) $(NEWEST_JAX))
	for version in $(ECOSYSTEM_JAX); do build/jax-$$version/bin/python -m pytest tests/python/ecosystem || exit; done
	build/jax-$(NEWEST_JAX)/bin/python -m pytest

test-install: CHECK := tools/check_install.sh $(PYTHON) $(CURDIR)/build/torch-2.14/bin/python
test-install: wheel build/torch-2.14/ready
	$(CHECK) dist/plait-*.whl
	$(CHECK) dist/plait-*.tar.gz
	$(CHECK) 'git+file://$(CURDIR)'

wheel: $(VENV)/base
	tools/need_packages.sh $(WHEEL_PACKAGES)
	rm -rf dist
	$(BIN)/pip wheel --quiet --no-deps --config-settings cmake.define.PLAIT_CUDA=ON --wheel-dir dist .
	$(BIN)/pip install --quiet build
	$(BIN)/python -m build --sdist --outdir dist . >/dev/null

clean:
	rm -rf build dist $(VENV)

browser:
	@tools/need_packages.sh chromium

test-packages:
	@tools/need_packages.sh $(TEST_PACKAGES)

$(VENV)/base: pyproject.toml
	@tools/need_packages.sh $(BUILD_PACKAGES)
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet 'pip>=25.1'
	$(BIN)/pip install --quiet --group demo
	@touch $@

$(VENV)/dev: $(VENV)/base
	$(BIN)/pip install --quiet --group dev
	@touch $@

$(VENV)/gpu: $(VENV)/dev
	$(BIN)/pip install --quiet --group gpu
	@touch $@

$(VENV)/gpt2: $(VENV)/base
	$(BIN)/pip install --quiet --group gpt2
	@touch $@

$(VENV)/installed: $(VENV)/base $(PACKAGE_FILES)
	$(BIN)/pip install --quiet --no-deps .
	@touch $@

build/torch-%/ready:
	tools/need_torch.sh $(PYTHON) $* $(@D)
	@touch $@

build/jax-%/ready: pyproject.toml
	tools/need_jax.sh $(PYTHON) $* $(@D)
	@touch $@

build/%/bin/mpirun:
	micromamba create --quiet --yes --prefix $(CURDIR)/build/$* --channel conda-forge $* ucx=1.22

# The steps share a terminal, the package manager and every core.
.NOTPARALLEL:
