# Each target sets up what it needs in .venv. With PYTHON=python3 it uses that environment and installs nothing.

DRIVER_CUDA := $(shell nvidia-smi 2>/dev/null | sed -n 's/.*CUDA \(UMD \)\{0,1\}Version: *\([0-9]*\).*/\2/p')
CUDA_EXTRA := $(if $(DRIVER_CUDA),$(if $(filter 12,$(DRIVER_CUDA)),cu12,cu13))
comma := ,

ifeq ($(origin PYTHON),command line)
needs =
else
PYTHON := .venv/bin/python
needs = .venv/has-$(1)-$(or $(CUDA_EXTRA),cpu)
endif

ENVIRONMENT := PYTHONPATH="$(CURDIR)$${PYTHONPATH:+:$$PYTHONPATH}"
RUN := $(ENVIRONMENT) $(PYTHON)
INSTALL := $(PYTHON) -m pip install --quiet --disable-pip-version-check
WORKERS ?= auto
SEED ?= 0
NVCC ?= nvcc
CCCL ?= build/cccl/cuda/cccl/headers/include

.PHONY: demo test test-all test-oldest test-gpu stress sanitize lint notebooks bench bench-calls bench-models bench-jax clean

demo: $(call needs,base)
	$(RUN) examples/line_statistics.py $(if $(FILE),"$(FILE)")

test: $(call needs,test)
	$(RUN) -m pytest -q -n $(WORKERS) --dist worksteal -p no:benchmark -m "not stress and not exhaustive"

# The same tests, and the sweeps over every type, operator and generation of GPU.
test-all: $(call needs,test)
	$(RUN) -m pytest -q -n $(WORKERS) --dist worksteal -p no:benchmark

# The oldest NumPy and Numba that setup.cfg allows, in an environment of their own. SAMPLE=1 leaves out the
# exhaustive sweeps, as `make test` does.
test-oldest: build/oldest/ready
	$(ENVIRONMENT) build/oldest/bin/python -m pytest -q -n $(WORKERS) --dist worksteal -p no:benchmark -m "(cpu or compile)$(if $(SAMPLE), and not exhaustive)" -k "not newer_gpus"

build/oldest/ready: setup.cfg
	python3 -m venv build/oldest
	build/oldest/bin/python -m pip install --quiet --disable-pip-version-check -e ".[test]" "numba-cuda[cu12]" "numpy==1.26.*" "numba==0.60.*" "pyarrow<22"
	touch $@

test-gpu: $(call needs,test)
	$(RUN) -m pytest -q -n $(WORKERS) -p no:benchmark -m "gpu and not stress" --require-gpu

stress: $(call needs,test)
	$(RUN) -m pytest -q -p no:benchmark -m stress --require-gpu

# The first run compiles, which would be slow under the tools. API errors are left out because cuda.bindings probes
# for functions as it loads. initcheck does not see bulk stores, so it checks the other path.
SANITIZE := $(ENVIRONMENT) compute-sanitizer --error-exitcode 1 --report-api-errors no --tool
sanitize: $(call needs,test)
	$(RUN) tests/sanitize.py
	$(SANITIZE) memcheck $(PYTHON) tests/sanitize.py
	$(SANITIZE) racecheck $(PYTHON) tests/sanitize.py
	$(SANITIZE) synccheck $(PYTHON) tests/sanitize.py
	$(SANITIZE) initcheck $(PYTHON) tests/sanitize.py --without-bulk

lint: $(call needs,lint)
	$(RUN) -m ruff check .
	$(RUN) -m ruff format --check --quiet .
	$(RUN) -m mypy gpuprims

# SAVE=1 writes the outputs into the files, and ONLY=tour picks notebooks by name.
notebooks: $(call needs,notebooks)
	$(RUN) notebooks/execute.py $(if $(filter-out 0,$(SAVE)),--save) $(ONLY)

bench: $(call needs,test) $(if $(DRIVER_CUDA),build/libcub.so)
	mkdir -p build
	$(RUN) -m pytest -q benchmarks --benchmark-quiet --benchmark-json=build/bench.json $(if $(ONLY),-k "$(ONLY)")
	$(RUN) benchmarks/report.py build/bench.json
	$(if $(DRIVER_CUDA),$(if $(ONLY),,$(MAKE) bench-calls))

# Whole calls beside PyTorch's: the field (SEED=1 draws another), hard cases and new sizes.
bench-calls: $(call needs,base)
	mkdir -p build
	@if $(RUN) -c "import torch" 2>/dev/null; then \
		$(RUN) benchmarks/whole_calls.py build/calls.json --seed $(SEED) $(if $(ONLY),--only "$(ONLY)") && \
		$(RUN) benchmarks/report.py build/calls.json; \
	else echo "Whole calls are timed beside PyTorch's, and it is not installed."; fi

# Training steps of whole models, beside PyTorch's default and deterministic modes.
bench-models: $(call needs,base)
	$(RUN) benchmarks/whole_models.py $(if $(ONLY),--only "$(ONLY)")

# Compiled functions beside JAX's own. It needs JAX with CUDA.
bench-jax: $(call needs,base)
	mkdir -p build
	$(RUN) benchmarks/under_jit.py build/jax.json
	$(RUN) benchmarks/report.py build/jax.json

# The toolkit's own CUB is older than the one we compare with.
build/libcub.so: | $(call needs,base)
	$(if $(call needs,base),test -d $(CCCL) || $(INSTALL) --no-deps --target build/cccl cuda-cccl==1.2.1)
	@test -d $(CCCL) || { echo "No CUB 3.6 in $(CCCL): set CCCL to the include folder of cuda-cccl 1.2.1."; exit 1; }
	mkdir -p build
	$(NVCC) -O3 -std=c++17 -arch=$(if $(DRIVER_CUDA),native,sm_90) -shared -Xcompiler -fPIC -I$(CCCL) -o $@ benchmarks/cub.cu

ifneq ($(call needs,base),)
build/libcub.so: benchmarks/cub.cu
endif

.venv/bin/python:
	python3 -m venv .venv

.venv/has-base-%: setup.cfg | .venv/bin/python
	$(INSTALL) -e ".$(if $(CUDA_EXTRA),[$(CUDA_EXTRA)])"
	touch $@

# Without a driver, the tests still compile kernels.
.venv/has-test-%: setup.cfg | .venv/bin/python
	$(INSTALL) -e ".[test$(if $(CUDA_EXTRA),$(comma)$(CUDA_EXTRA))]" $(if $(CUDA_EXTRA),,"numba-cuda[cu13]")
	touch $@

.venv/has-lint-%: setup.cfg | .venv/bin/python
	$(INSTALL) -e ".[lint]"
	touch $@

.venv/has-notebooks-%: setup.cfg | .venv/bin/python
	$(INSTALL) -e ".[notebooks$(if $(CUDA_EXTRA),$(comma)$(CUDA_EXTRA))]"
	touch $@

clean:
	rm -rf .venv build dist *.egg-info
