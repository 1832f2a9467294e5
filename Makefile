# The first run of a target installs what it needs: see tools/install.

export PATH := $(CURDIR)/build/spirv/bin:$(PATH):$(CURDIR)/build/tools/bin:$(CURDIR)/build/python/bin:$(CURDIR)/build/cuda/bin

PYTHON ?= python3
PLATFORMS ?= linux/amd64 linux/arm64 linux/arm darwin/amd64 darwin/arm64 windows/amd64 windows/arm64

# The seed of which graphs the property test runs on the GPU targets: the commit, or without git a sum of the sources.
SAMPLE ?= $(shell git rev-parse --short=8 HEAD 2>/dev/null || find . -name '*.go' -not -path './build/*' | sort | xargs cat | cksum | cut -d ' ' -f 1)

# Archives of ONNX's and StableHLO's own tests, which are no part of this repository.
SUITES ?= ../shared/conformance/onnx.tar.xz ../shared/conformance/stablehlo.tar.xz

# The examples that are Go modules of their own.
EXAMPLE_MODULES := $(dir $(wildcard examples/*/go.mod))

.PHONY: build demo compare bench test conformance lint cross arm arm64 armv7 wine standin cooperative gpu-audit gpu-kit dist check-install toolchain clean

build:
	go build -o bin/tenon ./cmd/tenon

demo: toolchain build
	bin/tenon compile examples/digits/digits.onnx -o examples/digits/module/digits.tenon
	CGO_ENABLED=0 go build -o bin/digits ./examples/digits
	bin/digits examples/digits/samples/*.png

# Tenon against ONNX Runtime. For the options that ARGS takes, see tools/compare.py --help.
compare: toolchain
	$(if $(MODEL),,$(error name a model: make compare MODEL=model.onnx [ARGS="--threads 2 --dim batch=8"]))
	@$(PYTHON) tools/compare.py $(MODEL) $(ARGS)

# Measures the figures in the README and the docs, and rewrites them. ARGS=--help lists the SETS and the options.
bench: toolchain
	@tools/install python
	@$(PYTHON) -B -m tools.bench $(SETS) $(ARGS)

test: toolchain
	@tools/install python
	@tools/install gcc
	@tools/install cuda
	@tools/install vulkan
	@tools/install spirv
	@tools/install objdump
	@tools/install browser
	@tools/install curl
	@tools/install triton
	@echo 'The GPU sample has the seed $(SAMPLE). To repeat it: go test ./internal/pipeline -sample $(SAMPLE)'
	TENON_TEST_SAMPLE=$(SAMPLE) go test -timeout 30m ./...
	go test -race . ./compiler ./serve ./internal/runtime/...
	for module in $(EXAMPLE_MODULES); do go -C $$module test ./... || exit 1; done
	$(PYTHON) -B -m unittest tools.bench.test_pages
	@$(MAKE) --no-print-directory conformance

# A fixed sample of the suites on the CPU, if all of their archives are there.
conformance: toolchain
ifeq ($(wildcard $(SUITES)),$(SUITES))
	@tools/install suites $(SUITES)
	go test ./cmd/tenon -count 1 -run Conformance -conformance $(CURDIR)/build/conformance
endif

lint:
	@tools/install linters
	go mod tidy -diff
	golangci-lint run
	for module in $(EXAMPLE_MODULES); do (cd $$module && go mod tidy -diff && golangci-lint run) || exit 1; done
	ruff check
	ruff format --check
	mypy

# Everything builds for each system that runs kernels. The runtime also builds where it can only say that it does not.
cross:
	for system in $(filter-out linux/amd64,$(PLATFORMS)); do \
		export CGO_ENABLED=0 GOOS=$${system%/*} GOARCH=$${system#*/}; \
		go build ./... && go vet ./internal/runtime/cpu ./internal/runtime/mem || exit 1; \
	done
	CGO_ENABLED=0 GOOS=freebsd GOARCH=amd64 go build .

# The runtime's tests and the property test under qemu-user. The property test compiles and checks on this machine.
arm: toolchain
	@tools/install qemu
	$(MAKE) -j2 arm64 armv7

PROPERTY := go test ./internal/pipeline -count 1 -timeout 30m -graphs 12 -run
EVERYTHING := 'RandomGraphs|Structures|Passes|WideIntegers|AtTheEdges|HalfArithmetic|Subnormals|EveryArchitecture|Precisions'
INTEGERS := 'Structures/overflow|WideIntegers|Subnormals|EveryArchitecture'
BYTES := 'Structures/bytes|Structures/blocks_of|Precisions'

arm64:
	CGO_ENABLED=0 GOARCH=arm64 go test -exec qemu-aarch64 . ./internal/runtime/cpu ./internal/runtime/mem ./internal/runtime/vm
	$(PROPERTY) $(EVERYTHING) -emulate arm64-dotprod
	$(PROPERTY) $(INTEGERS) -emulate arm64-neon
	$(PROPERTY) $(BYTES) -emulate arm64-bf16

armv7:
	CGO_ENABLED=0 GOARCH=arm go test -exec qemu-arm . ./internal/runtime/cpu ./internal/runtime/mem ./internal/runtime/vm
	$(PROPERTY) $(EVERYTHING) -emulate armv7-neon
	$(PROPERTY) $(INTEGERS) -emulate armv7-vfp

# The property test on windows/amd64. Wine takes 1.4 GB, so CI leaves this out.
wine: toolchain
	@tools/install wine
	$(PROPERTY) $(EVERYTHING) -emulate x86-64-v3

# The stand-in for NVIDIA's driver. With LD_LIBRARY_PATH=build/standin, --device cuda runs on it.
standin:
	@tools/install gcc
	mkdir -p build/standin
	internal/testing/cudatest/libcuda/build build/standin/libcuda.so.1

# Debian's Mesa has no cooperative matrices, so their tests take conda-forge's, with its validation layer.
cooperative:
	@tools/install vulkan
	@tools/install mesa
	@tools/install spirv
	go test -c -o build/mesa/ ./internal/pipeline ./internal/codegen/maths
	export LD_LIBRARY_PATH=$(CURDIR)/build/mesa/lib XDG_DATA_DIRS=$(CURDIR)/build/mesa/share; \
		build/mesa/maths.test -test.v -test.run HalvesByTheDevice && \
		build/mesa/pipeline.test -test.v -test.run 'Cooperative|GPUSchedules/./vulkan/cooperative' -vulkan 1

# What can be known without a GPU of the kernels of the GPU kit's cases, or of those in CASES. PYTHON needs PyTorch, as the kit does.
gpu-audit: toolchain
	@tools/install gcc
	@tools/install cuda
	@tools/install spirv
	rm -rf build/gpu-cases
	$(PYTHON) -B tools/gpukit/export.py build/gpu-cases $(CASES)
	go test ./internal/pipeline -count 1 -timeout 1h -v -run AuditModels -models $(CURDIR)/build/gpu-cases

# A folder that tests and times Tenon on a machine with a GPU: see docs/contributing/testing.md.
gpu-kit:
	tools/gpukit/pack build/gpu-kit

dist:
	rm -rf build/dist
	tools/dist build/dist $(PLATFORMS)

check-install: toolchain
	@tools/install git
	tools/check_install

toolchain:
	@tools/install llvm

clean:
	rm -rf bin build examples/digits/module/digits.tenon examples/fraud/module/fraud.tenon examples/generate/storyteller/model.tenon
