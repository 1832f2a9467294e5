package hostile

import (
	"context"
	"strings"
	"sync"

	"github.com/tenon/tenon/internal/codegen/schedule"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/pipeline"
	"github.com/tenon/tenon/internal/target"
)

// DryRun takes a program that a front end has accepted through all of the CPU compiler but LLVM, which is too slow
// for a fuzzer. A pass may refuse it. DryRun returns the errors that are the compiler's own fault.
func DryRun(ctx context.Context, m *hlo.Module) error {
	if err := m.Verify(); err != nil {
		return err
	}
	registerDry()
	if _, err := pipeline.Compile(ctx, m, pipeline.Options{Targets: []string{"dry"}}); isBug(err) {
		return err
	}
	return nil
}

func isBug(err error) bool { return err != nil && strings.Contains(err.Error(), "compiler bug") }

// registerDry waits to be asked, so that the other tests of a package see only the real back ends.
var registerDry = sync.OnceFunc(func() {
	target.Register("dry", func(target.Options) (target.Compilation, error) { return dry{}, nil })
})

type dry struct{}

func (dry) Prepare(regions []*formula.Region) (kernels []target.Kernel) {
	for _, plan := range schedule.Prepare(regions) {
		kernels = append(kernels, plan)
	}
	return kernels
}

func (dry) Build(_ context.Context, kernels []target.Kernel, names []string) ([]format.Variant, error) {
	for i, k := range kernels {
		k.(*schedule.Plan).Generate(names[i], schedule.Machine{Lanes: 8, Registers: 16})
	}
	return nil, nil
}
