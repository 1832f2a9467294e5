# The first run of a target installs what it needs: see tools/install.

export PATH := $(PATH):$(CURDIR)/build/tools/bin:$(CURDIR)/build/python/bin:$(CURDIR)/build/cuda/bin

PYTHON ?= python3

.PHONY: build demo compare test lint cross standin toolchain clean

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

test: toolchain
	@tools/install gcc
	@tools/install cuda
	@tools/install vulkan
	go test ./...
	go test -race . ./compiler ./internal/runtime/...

lint:
	@tools/install linters
	go mod tidy -diff
	golangci-lint run
	ruff check
	ruff format --check
	mypy

# The runtime builds everywhere, and says so where it cannot run kernels.
cross:
	for system in linux/arm64 linux/arm darwin/arm64 windows/amd64; do \
		GOOS=$${system%/*} GOARCH=$${system#*/} go build . || exit 1; \
	done

# The stand-in for NVIDIA's driver. With LD_LIBRARY_PATH=build/standin, --device cuda runs on it.
standin:
	@tools/install gcc
	mkdir -p build/standin
	internal/runtime/cuda/cudatest/libcuda/build build/standin/libcuda.so.1

toolchain:
	@tools/install llvm

clean:
	rm -rf bin build examples/digits/module/digits.tenon
