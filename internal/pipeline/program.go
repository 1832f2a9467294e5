package pipeline

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/passes/pack"
	"github.com/tenon/tenon/internal/passes/partition"
	"github.com/tenon/tenon/internal/passes/sequencer"
	"github.com/tenon/tenon/internal/target"
)

// A lowering is the making of one program.
type lowering struct {
	target.Lowering
	out        *format.Program
	funcs      partitioned
	steps      []*partition.Step // those that dispatch a kernel
	kernels    []*target.Kernel
	machines   []string
	dispatches map[*partition.Step]sequencer.Dispatch
}

// programs compiles a simplified module for each kind of machine of one back end.
func (d *driver) programs(name string, m *hlo.Module, host *sequencer.Sequencer) (programs []format.Program, err error) {
	opts := target.Options{
		CPUs: d.CPUs, CUDA: d.CUDA, Link: d.Link, SourceOnly: d.SourceOnly, Verify: d.verifies(),
		Progress: func(done, total int) { d.Observe(Event{Pass: d.running, Done: done, Total: total}) },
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
	for _, kind := range compilation(m) {
		l := &lowering{Lowering: kind, out: &format.Program{Target: name}, dispatches: map[*partition.Step]sequencer.Dispatch{}}
		if err := d.lower(l, &hlo.Module{Funcs: slices.Clone(m.Funcs)}, host); err != nil {
			return nil, err
		}
		programs = append(programs, *l.out)
	}
	return programs, nil
}

func (d *driver) lower(l *lowering, m *hlo.Module, host *sequencer.Sequencer) error {
	if err := d.rewrite(l.Name+"-", l.Passes, m); err != nil {
		return err
	}
	for _, stage := range []struct {
		name string
		run  func() (fmt.Stringer, error)
	}{
		{"partition", func() (fmt.Stringer, error) {
			l.partition(m)
			d.verifyRegions(l)
			return l.funcs, nil
		}},
		{"pack", func() (fmt.Stringer, error) {
			pack.Regions(l.regions(), l.Pack)
			d.verifyRegions(l)
			return l.funcs, nil
		}},
		{"schedule", func() (fmt.Stringer, error) {
			l.schedule()
			l.report(d.ctx)
			return l, nil
		}},
		{"kernels", func() (_ fmt.Stringer, err error) {
			l.out.Variants, err = l.Build(d.ctx, l.kernels)
			return nil, err
		}},
		{"sequence", func() (fmt.Stringer, error) {
			host.Sequence(l.out, l.funcs, l.dispatches)
			return nil, nil
		}},
	} {
		if err := d.pass(l.Name+"-"+stage.name, stage.run); err != nil {
			return err
		}
	}
	return nil
}

func (l *lowering) partition(m *hlo.Module) {
	for _, f := range m.Funcs {
		l.funcs = append(l.funcs, partition.Partition(f, l.Partition))
		for step := range l.funcs[len(l.funcs)-1].Body.All() {
			if step.Region != nil {
				l.steps = append(l.steps, step)
			}
		}
	}
}

func (l *lowering) regions() (regions []*formula.Region) {
	for _, step := range l.steps {
		regions = append(regions, step.Region)
	}
	return regions
}

func (d *driver) verifyRegions(l *lowering) {
	if !d.verifies() {
		return
	}
	for _, step := range l.steps {
		if err := step.Region.Verify(); err != nil {
			panic(fmt.Sprintf("%v, in\n%v", err, step))
		}
	}
}

// schedule makes one kernel of all regions that have the same key, and chooses its schedules.
func (l *lowering) schedule() {
	byKey, ordinals := map[string]int{}, make([]int, len(l.steps))
	for i, r := range l.regions() {
		key := r.Key()
		if _, known := byKey[key]; !known {
			byKey[key] = len(l.kernels)
			l.kernels = append(l.kernels, &target.Kernel{Name: fmt.Sprint(describe(r), "_", len(l.kernels)), Region: r})
		}
		ordinals[i] = byKey[key]
	}
	l.machines = l.Schedule(l.kernels)
	for i, step := range l.steps {
		k := l.kernels[ordinals[i]]
		face := k.Interface(step.Region)
		if l.dispatches[step] = (sequencer.Dispatch{Kernel: ordinals[i], Interface: face}); step.Region == k.Region {
			l.out.Kernels = append(l.out.Kernels, format.Kernel{Name: k.Name, Buffers: len(face.Buffers), Sizes: face.Sizes()})
		}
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

// String lists each kernel's region, and its schedule for each machine.
func (l *lowering) String() string {
	var text strings.Builder
	for _, k := range l.kernels {
		fmt.Fprintf(&text, "%s = %v\n", k.Name, k.Region)
		for i, name := range l.machines {
			fmt.Fprintf(&text, "on %s: %s\n", name, k.Describe(i))
		}
		text.WriteByte('\n')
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
