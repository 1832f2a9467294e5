// Package cuda is the back end for NVIDIA's GPUs. Its executables are PTX, which the driver assembles for the chip at hand.
// Importing it registers it.
package cuda

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/tenon/tenon/internal/codegen/schedule"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/kernel"
	"github.com/tenon/tenon/internal/target"
	"github.com/tenon/tenon/internal/target/llvm"
)

func init() { target.Register("cuda", start) }

// kernelsPerFile is how many kernels one run of clang compiles. It does not depend on the machine, so neither does the module.
const kernelsPerFile = 12

type compilation struct {
	target.Options
	tools     *llvm.Toolchain
	chips     []chip
	libdevice string // a path, or empty
}

func start(opts target.Options) (_ target.Compilation, err error) {
	c := &compilation{Options: opts}
	if c.chips, err = choose(opts.CUDA.Archs); err != nil {
		return nil, err
	}
	if c.libdevice, err = findLibdevice(opts.CUDA.Libdevice); err != nil {
		return nil, err
	}
	if c.tools, err = llvm.FindToolchain(); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *compilation) Prepare(regions []*formula.Region) []target.Kernel {
	var machines []schedule.GPU
	for _, chip := range c.chips {
		machines = append(machines, chip.machine(c.CUDA))
	}
	var kernels []target.Kernel
	for _, plan := range schedule.PrepareGPU(regions, machines) {
		kernels = append(kernels, plan)
	}
	return kernels
}

func (c *compilation) Build(ctx context.Context, kernels []target.Kernel, names []string) ([]format.Variant, error) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	var mu sync.Mutex
	done, variants := 0, make([]format.Variant, len(c.chips))
	for i, chip := range c.chips {
		v := &variants[i]
		v.Name, v.Arch = chip.String(), chip.String()
		perFile := kernelsPerFile
		if c.SourceOnly {
			perFile = 1
		}
		for ordinals := range slices.Chunk(hlo.Range(len(kernels)), perFile) {
			v.Executables = append(v.Executables, format.Executable{Kernels: ordinals})
		}
		for j := range v.Executables {
			group.Go(func() error {
				file := &v.Executables[j]
				err := c.compile(ctx, i, file, fmt.Sprint(chip, ".", j), kernels, names)
				mu.Lock()
				defer mu.Unlock()
				done += len(file.Kernels)
				c.Progress(done, len(kernels)*len(c.chips))
				return err
			})
		}
	}
	return variants, group.Wait()
}

// compile sets the code of a file whose kernels are listed.
func (c *compilation) compile(ctx context.Context, chip int, file *format.Executable, stem string, kernels []target.Kernel, names []string) (err error) {
	defer target.ReportBug(&err, "generating the CUDA kernels "+stem)
	var funcs []*kernel.Func
	var sizes []int
	for _, k := range file.Kernels {
		face := kernels[k].Interface()
		funcs, sizes = append(funcs, kernels[k].(*schedule.GPUPlan).Kernel(names[k], chip)), append(sizes, face.Sizes())
		if n := len(face.Buffers) + face.Sizes(); n > format.MaxCUDAParams {
			return fmt.Errorf("the kernel %s takes %d tensors and sizes, and CUDA allows %d: use the target cpu", names[k], n, format.MaxCUDAParams)
		}
	}
	module := llvm.EmitNVVM(funcs, sizes)
	if c.Dump != nil {
		var text strings.Builder
		for _, f := range funcs {
			text.WriteString(f.String())
		}
		if err := errors.Join(c.Dump(stem+".kernels", text.String()), c.Dump(stem+".ll", module)); err != nil {
			return err
		}
	}
	if c.SourceOnly {
		file.Code = []byte(module)
		return nil
	}
	ptx, err := c.tools.CompilePTX(ctx, module, c.chips[chip].String(), c.libdevice)
	file.Code = []byte(ptx)
	return err
}
