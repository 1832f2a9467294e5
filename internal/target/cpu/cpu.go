// Package cpu is the back end for CPUs. Importing it registers it.
package cpu

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tenon/tenon/internal/codegen/schedule"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/kernel"
	"github.com/tenon/tenon/internal/target"
	"github.com/tenon/tenon/internal/target/llvm"
)

func init() { target.Register("cpu", start) }

// kernelsPerObject is how many kernels one run of clang compiles. It does not depend on the machine, so neither
// does the module.
const kernelsPerObject = 12

type compilation struct {
	target.Options
	tools *llvm.Toolchain
	cpus  []llvm.CPU
}

func start(opts target.Options) (target.Compilation, error) {
	tools, err := llvm.FindToolchain()
	if err != nil {
		return nil, err
	}
	cpus, err := choose(tools, opts.CPUs)
	if err != nil {
		return nil, err
	}
	return &compilation{Options: opts, tools: tools, cpus: cpus}, nil
}

func (*compilation) Prepare(regions []*formula.Region) []target.Kernel {
	var kernels []target.Kernel
	for _, plan := range schedule.Prepare(regions) {
		kernels = append(kernels, plan)
	}
	return kernels
}

func (c *compilation) Build(ctx context.Context, kernels []target.Kernel, names []string) ([]format.Variant, error) {
	dir, err := os.MkdirTemp("", "tenon-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)

	c.cpus = worthwhile(c.cpus, kernels)
	if c.SourceOnly {
		var variants []format.Variant
		for _, cpu := range c.cpus {
			v := format.Variant{Name: cpu.Name}
			for i, k := range kernels {
				f, err := generate(k.(*schedule.Plan), names[i], cpu)
				if err != nil {
					return nil, err
				}
				code := llvm.Emit(cpu, f)
				if k.(*schedule.Plan).Ordered() {
					code += fmt.Sprintln(";", llvm.KeepOrder)
				}
				v.Executables = append(v.Executables, format.Executable{Code: []byte(code), Kernels: []int{i}})
			}
			variants = append(variants, v)
		}
		return variants, nil
	}
	objects, err := c.compileAll(ctx, dir, kernels, names)
	if err != nil {
		return nil, err
	}
	start := time.Now()
	variants := make([]format.Variant, len(c.cpus))
	for i, cpu := range c.cpus {
		library := filepath.Join(dir, cpu.Name+".so")
		if err := c.tools.Link(ctx, cpu, objects[i], library); err != nil {
			return nil, c.explainLinker(err)
		}
		code, err := os.ReadFile(library)
		if err != nil {
			return nil, err
		}
		variants[i] = format.Variant{Name: cpu.Name, Arch: cpu.Arch, Features: cpu.Requires, Executables: format.Holding(code, len(kernels))}
	}
	if c.Linking != nil {
		c.Linking(time.Since(start))
	}
	return variants, nil
}

// A batch is the kernels of one run of clang.
type batch struct {
	plans  []*schedule.Plan
	names  []string
	flags  []string
	linked bool // they call the user's files
}

// batches always returns at least one, so that there is something to link.
func batches(kernels []target.Kernel, names []string) []*batch {
	all := []*batch{{}}
	open := map[bool]*batch{false: all[0]}
	linked := &batch{linked: true}
	for i, k := range kernels {
		plan := k.(*schedule.Plan)
		if plan.Linked() {
			if linked.plans, linked.names = append(linked.plans, plan), append(linked.names, names[i]); len(linked.plans) == 1 {
				all = append(all, linked)
			}
			continue
		}
		ordered := plan.Ordered()
		if open[ordered] == nil || len(open[ordered].plans) == kernelsPerObject {
			if open[ordered] = new(batch); ordered {
				open[ordered].flags = llvm.KeepOrder
			}
			all = append(all, open[ordered])
		}
		b := open[ordered]
		b.plans, b.names = append(b.plans, plan), append(b.names, names[i])
	}
	return all
}

// compileAll returns the object files for each CPU.
func (c *compilation) compileAll(ctx context.Context, dir string, kernels []target.Kernel, names []string) ([][]string, error) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	var mu sync.Mutex
	done, objects, all := 0, make([][]string, len(c.cpus)), batches(kernels, names)
	for i, cpu := range c.cpus {
		for j, b := range all {
			object := filepath.Join(dir, fmt.Sprintf("%s.%d.o", cpu.Name, j))
			objects[i] = append(objects[i], object)
			group.Go(func() error {
				err := c.compile(ctx, cpu, b, object)
				mu.Lock()
				defer mu.Unlock()
				done += len(b.plans)
				c.Progress(done, len(kernels)*len(c.cpus))
				return err
			})
		}
	}
	return objects, group.Wait()
}

func (c *compilation) compile(ctx context.Context, cpu llvm.CPU, b *batch, object string) error {
	funcs := make([]*kernel.Func, len(b.plans))
	for i, plan := range b.plans {
		var err error
		if funcs[i], err = generate(plan, b.names[i], cpu); err != nil {
			return err
		}
	}
	module := llvm.Emit(cpu, funcs...)
	if c.Dump != nil {
		stem := strings.TrimSuffix(filepath.Base(object), ".o")
		var text strings.Builder
		for _, f := range funcs {
			text.WriteString(f.String())
		}
		if err := errors.Join(c.Dump(stem+".kernels", text.String()), c.Dump(stem+".ll", module)); err != nil {
			return err
		}
	}
	if b.linked {
		return c.compileLinked(ctx, cpu, funcs, object)
	}
	return c.tools.Compile(ctx, module, cpu, object, b.flags...)
}

func generate(plan *schedule.Plan, name string, cpu llvm.CPU) (f *kernel.Func, err error) {
	defer target.ReportBug(&err, "generating "+name+" for "+cpu.Name)
	machine := schedule.Machine{Lanes: cpu.Lanes, Registers: cpu.Registers, Features: cpu.Features, ByElement: cpu.ByElement, Dot: cpu.Dot}
	return plan.Generate(name, machine), nil
}
