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
	regions    []*formula.Region // of the steps, and then of the derived weights
	kernels    []*target.Kernel
	machines   []string
	dispatches map[*formula.Region]sequencer.Dispatch
}

// lowerings starts a program for each kind of machine that one back end divides its machines into.
func (d *driver) lowerings(name string, m *hlo.Module) (all []*lowering, err error) {
	opts := target.Options{
		CPUs: d.CPUs, CUDA: d.CUDA, Link: d.Link, Sizes: d.sizes, Tuning: d.tuning, NoWinograd: d.NoWinograd, Precision: d.Precision,
		Objects: d.objects, SourceOnly: d.SourceOnly, Verify: d.verifies(),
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
		all = append(all, &lowering{Lowering: kind, out: &format.Program{Target: name}, dispatches: map[*formula.Region]sequencer.Dispatch{}})
	}
	return all, nil
}

func (d *driver) lower(l *lowering, m *hlo.Module, weights *pack.Store, host *sequencer.Sequencer) error {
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
			derived := weights.Program(l.regions, l.Pack)
			l.regions = append(l.regions, derived...)
			d.verifyRegions(l)
			return packed{l.funcs, derived}, nil
		}},
		{"schedule", func() (fmt.Stringer, error) {
			l.schedule()
			l.report(d.ctx)
			return l, nil
		}},
		{"kernels", func() (_ fmt.Stringer, err error) {
			l.out.Variants, err = l.Build(d.ctx, l.kernels)
			l.describeArithmetic()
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
				l.regions = append(l.regions, step.Region)
			}
		}
	}
}

func (d *driver) verifyRegions(l *lowering) {
	if !d.verifies() {
		return
	}
	for _, r := range l.regions {
		for _, part := range r.Parts() {
			if err := part.Verify(); err != nil {
				panic(fmt.Sprintf("%v, in\n%v", err, part))
			}
		}
	}
}

// schedule makes one kernel of all regions that have the same key, and chooses its schedules.
func (l *lowering) schedule() {
	byKey, ordinals := map[string]int{}, make([]int, len(l.regions))
	for i, r := range l.regions {
		key := r.Key()
		if _, known := byKey[key]; !known {
			byKey[key] = len(l.kernels)
			l.kernels = append(l.kernels, &target.Kernel{Name: fmt.Sprint(describe(r), "_", len(l.kernels)), Region: r})
		}
		ordinals[i] = byKey[key]
	}
	l.machines = l.Schedule(l.kernels)
	for i, r := range l.regions {
		k := l.kernels[ordinals[i]]
		iface := k.Interface(r)
		if l.dispatches[r] = (sequencer.Dispatch{Kernel: ordinals[i], Interface: iface}); r == k.Region {
			l.out.Kernels = append(l.out.Kernels, format.Kernel{Name: k.Name, Buffers: len(iface.Buffers), Sizes: iface.Sizes()})
		}
	}
}

// describeArithmetic fills in each variant's Arithmetic.
func (l *lowering) describeArithmetic() {
	for i := range l.out.Variants {
		v := &l.out.Variants[i]
		for _, k := range l.kernels {
			v.Arithmetic = append(v.Arithmetic, k.Arithmetic(max(slices.Index(l.machines, v.Name), 0)))
		}
	}
}

// describe returns the stem of a kernel's name.
func describe(region *formula.Region) string {
	if region.Output().Derived != nil {
		return "derive"
	}
	if region.Band != nil {
		return "winograd"
	}
	if region.Unrolled > 0 {
		return "transform"
	}
	for n := range region.Nodes() {
		if n.Loops() && region.Kind == formula.Map {
			return "reduction"
		}
	}
	if call := region.Call; call != nil && call.Builtin {
		return call.Name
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

type packed struct {
	funcs   partitioned
	derived []*formula.Region
}

func (p packed) String() string {
	var text strings.Builder
	for _, r := range p.derived {
		fmt.Fprintf(&text, "at load, %v %v = %v\n", r.Output(), r.Output().Type, r)
	}
	return text.String() + p.funcs.String()
}
