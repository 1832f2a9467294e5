package cpu

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/tenon/tenon/internal/codegen/maths"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/kernel"
	"github.com/tenon/tenon/internal/machine"
	"github.com/tenon/tenon/internal/target/toolchain"
)

// Inspect returns what linked files hold, when they are compiled for the first of some CPUs. With no files it runs nothing.
func Inspect(ctx context.Context, paths, names []string) (*toolchain.Library, error) {
	if len(paths) == 0 {
		return new(toolchain.Library), nil
	}
	tools, err := toolchain.Find()
	if err != nil {
		return nil, err
	}
	cpus, err := choose(tools, names)
	if err != nil {
		return nil, err
	}
	return tools.Join(ctx, cpus[0], paths)
}

// compileLinked compiles the kernels that call linked functions, with those functions and the maths that they use.
func (c *compilation) compileLinked(ctx context.Context, cpu machine.CPU, kernels []*kernel.Func, object string) error {
	library, err := c.tools.Join(ctx, cpu, c.Link)
	if err != nil {
		return err
	}
	library.Maths(func(symbol, name, elements string) {
		t, _ := dtype.Parse(elements)
		ops := hlo.Ops()
		if i := slices.IndexFunc(ops, func(op hlo.Op) bool { return op.String() == name }); i >= 0 {
			kernels = append(kernels, mathsKernel(symbol, ops[i], t, cpu.Features))
		}
	})
	return c.tools.CompileWith(ctx, library, kernels, cpu, object)
}

// mathsKernel returns the kernel that applies an op to two scalars, or to the first.
func mathsKernel(name string, op hlo.Op, t dtype.Type, features kernel.Features) *kernel.Func {
	b := kernel.NewBuilder(name, features)
	operands := []*kernel.Value{b.Load(b.Buffer(t, true), b.Index(0), 1, nil), b.Load(b.Buffer(t, true), b.Index(0), 1, nil)}
	b.Store(b.Buffer(t, false), b.Index(0), maths.Apply(op, t, t, operands[:op.Arity()]...), nil)
	return b.Finish()
}

var undefined = regexp.MustCompile("undefined (?:\\w+ )?(?:symbol:|reference to) `?([\\w.$]+)")

// explainLinker says why a symbol is undefined, where a linked file may have asked for it.
func (c *compilation) explainLinker(err error) error {
	if match := undefined.FindStringSubmatch(err.Error()); match != nil && len(c.Link) > 0 {
		return fmt.Errorf("no linked file defines %s: kernels have no C library but for Tenon's <math.h> and <string.h>\n%w", match[1], err)
	}
	return err
}
