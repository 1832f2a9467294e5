package hostile

import (
	"context"
	"strings"

	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/pipeline"
)

// DryRun takes a program that a front end has accepted through all of the CPU compiler but LLVM, which is too slow
// for a fuzzer. A pass may refuse it. DryRun returns the errors that are the compiler's own fault.
func DryRun(ctx context.Context, m *hlo.Module) error {
	if err := m.Verify(); err != nil {
		return err
	}
	_, err := pipeline.Compile(ctx, m, pipeline.Options{CPUs: []string{"x86-64-v3"}, SourceOnly: true})
	if isBug(err) {
		return err
	}
	return nil
}

func isBug(err error) bool { return err != nil && strings.Contains(err.Error(), "compiler bug") }
