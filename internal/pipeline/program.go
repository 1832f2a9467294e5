package pipeline

import (
	"fmt"
	"strings"
	"time"

	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/passes/partition"
	"github.com/tenon/tenon/internal/passes/sequencer"
	"github.com/tenon/tenon/internal/target"
)

// A backendRun is the making of one program.
type backendRun struct {
	target.Compilation
	out        *format.Program
	funcs      partitioned
	steps      []*partition.Step // those that dispatch
	kernels    []target.Kernel
	names      []string
	dispatches map[*partition.Step]sequencer.Dispatch
}

// program compiles m for one back end.
func (d *driver) program(name string, m *hlo.Module, host *sequencer.Sequencer) (*format.Program, error) {
	opts := target.Options{
		CPUs: d.CPUs, CUDA: d.CUDA, Link: d.Link, SourceOnly: d.SourceOnly,
		Progress: func(done, total int) { d.Observe(Event{Pass: name + "-kernels", Done: done, Total: total}) },
		Linking: func(elapsed time.Duration) {
			d.apart += elapsed
			d.Observe(Event{Pass: name + "-link", Elapsed: max(elapsed, 1)})
		},
	}
	if d.DumpIR != "" {
		opts.Dump = d.dump
	}
	compilation, err := target.Lookup(name)(opts)
	if err != nil {
		return nil, err
	}
	r := &backendRun{Compilation: compilation, out: &format.Program{Target: name}, dispatches: map[*partition.Step]sequencer.Dispatch{}}
	for _, pass := range []struct {
		name string
		run  func() (fmt.Stringer, error)
	}{
		{"partition", func() (fmt.Stringer, error) {
			for _, f := range m.Funcs {
				r.funcs = append(r.funcs, partition.Partition(f, partition.Options{StagesFactors: name != "cpu"}))
			}
			return r.funcs, nil
		}},
		{"outline", func() (fmt.Stringer, error) {
			r.outline()
			r.reportOrigins(d.ctx)
			return r, nil
		}},
		{"kernels", func() (_ fmt.Stringer, err error) {
			r.out.Variants, err = r.Build(d.ctx, r.kernels, r.names)
			return nil, err
		}},
		{"sequence", func() (fmt.Stringer, error) {
			host.Sequence(r.out, r.funcs, r.dispatches)
			return nil, nil
		}},
	} {
		if err := d.pass(name+"-"+pass.name, pass.run); err != nil {
			return nil, err
		}
	}
	return r.out, nil
}

// outline makes a kernel of each region, and one of all regions that are the same.
func (r *backendRun) outline() {
	var regions []*formula.Region
	for _, f := range r.funcs {
		for step := range f.Body.All() {
			if step.Region != nil {
				r.steps, regions = append(r.steps, step), append(regions, step.Region)
			}
		}
	}
	ordinals := map[string]int{}
	for i, k := range r.Prepare(regions) {
		key, face := k.Key(), k.Interface()
		if _, known := ordinals[key]; !known {
			name := fmt.Sprint(describe(regions[i]), "_", len(r.kernels))
			ordinals[key], r.kernels, r.names = len(r.kernels), append(r.kernels, k), append(r.names, name)
			r.out.Kernels = append(r.out.Kernels, format.Kernel{Name: name, Buffers: len(face.Buffers), Sizes: face.Sizes()})
		}
		r.dispatches[r.steps[i]] = sequencer.Dispatch{Kernel: ordinals[key], Interface: face}
	}
}

func describe(region *formula.Region) string {
	if region.Unrolled > 0 {
		return "transform"
	}
	for n := range region.Nodes() {
		if n.Loops() && region.Kind == formula.Map {
			return "reduction"
		}
	}
	return region.Kind.String()
}

// String lists each kernel with the first region that it came from.
func (r *backendRun) String() string {
	var text strings.Builder
	next := 0
	for _, step := range r.steps {
		if r.dispatches[step].Kernel == next {
			fmt.Fprintf(&text, "%s %v\n%v\n\n", r.names[next], r.dispatches[step].Buffers, step)
			next++
		}
	}
	return text.String()
}

type partitioned []*partition.Func

func (funcs partitioned) String() string {
	var text strings.Builder
	for _, f := range funcs {
		text.WriteString(f.String())
	}
	return text.String()
}
