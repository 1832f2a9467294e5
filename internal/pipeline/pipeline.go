// Package pipeline is the compiler from tensor IR on: the list of passes, and the driver that runs it.
package pipeline

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/ir/canon"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/machine"
	"github.com/tenon/tenon/internal/passes/legalize"
	"github.com/tenon/tenon/internal/passes/pack"
	"github.com/tenon/tenon/internal/passes/quantize"
	"github.com/tenon/tenon/internal/passes/sequencer"
	"github.com/tenon/tenon/internal/passes/simplify"
	"github.com/tenon/tenon/internal/pipeline/cache"
	"github.com/tenon/tenon/internal/target"
	"github.com/tenon/tenon/internal/target/toolchain"
	"github.com/tenon/tenon/internal/target/tuning"

	// The back ends register themselves.
	_ "github.com/tenon/tenon/internal/target/cpu"
	_ "github.com/tenon/tenon/internal/target/cuda"
	_ "github.com/tenon/tenon/internal/target/vulkan"
)

// simplifying and legalizing rewrite the tensor IR in order, before a target is known. Between them, a precision that the user
// asks for is applied. Each back end has its own list after that.
var simplifying = []target.Pass{
	{Name: "canonicalize", Run: simplify.Canonicalize},
	{Name: "unroll-loops", Run: simplify.UnrollLoops},
	{Name: "find-attention", Run: simplify.FindAttention},
	{Name: "slice-before-products", Run: simplify.SliceBeforeProducts},
	{Name: "hoist-invariants", Run: simplify.HoistInvariants},
	{Name: "batch-scans", Run: simplify.BatchScans},
	{Name: "fold-into-products", Run: simplify.FoldIntoProducts},
}

var legalizing = []target.Pass{
	{Name: "halve-weights", Run: simplify.HalveWeights},
	{Name: "place-caches", Run: simplify.PlaceCaches},
	{Name: "legalize", Run: func(f *hlo.Func) *hlo.Func { return legalize.Func(f, canon.Rule) }},
	{Name: "narrow-factors", Run: simplify.NarrowFactors},
	{Name: "rearrange-weights", Run: simplify.RearrangeWeights},
}

// Options say what to compile for.
type Options struct {
	Targets    []string // names or globs of back ends; by default "cpu"
	CPUs       []string // by default every level of this machine's architecture
	CUDA       target.CUDA
	Link       []string       // files of C or LLVM IR, which define the functions that the program calls as linked
	Hints      map[string]int // likely values of named sizes
	Tuning     string         // the text of a tuning.Table
	NoWinograd bool
	Precision  machine.Precision
	// Plan, if set, decides how Precision is applied to the simplified program.
	Plan    func(*hlo.Module) (*quantize.Plan, error)
	DumpIR  string // a folder for the IR after each pass
	Observe func(Event)
	// Cached takes the objects of unchanged kernels from the cache on disk, and leaves the others there.
	Cached bool
	// SourceOnly stops short of clang. The module cannot run: its executables are LLVM IR, one for each kernel.
	SourceOnly bool
}

// Event reports progress. A pass sends one when it starts, perhaps more as it goes, and one when it ends.
type Event struct {
	Pass        string
	Done, Total int
	Elapsed     time.Duration // set only at the end
}

type driver struct {
	Options
	sizes   dim.Estimates
	tuning  tuning.Table
	objects toolchain.Cache
	ctx     context.Context
	running string        // the present pass
	passes  int           // that have started
	apart   time.Duration // what the present pass has reported under another name
}

// Compile turns a program into a module. It does not change the program.
func Compile(ctx context.Context, source *hlo.Module, opts Options) (*format.Module, error) {
	if len(opts.Targets) == 0 {
		opts.Targets = []string{"cpu"}
	}
	if opts.Observe == nil {
		opts.Observe = func(Event) {}
	}
	targets, err := target.Match(opts.Targets)
	if err != nil {
		return nil, err
	}
	if err := opts.Precision.Check(); err != nil {
		return nil, err
	} else if opts.Precision == machine.F32 && opts.CUDA.TF32 {
		return nil, errors.New("the precision f32 forbids TF32: leave one of them out")
	} else if opts.Precision == machine.TF32 { // It changes no op, only the instructions that a GPU may use.
		opts.Precision, opts.CUDA.TF32 = "", true
	}
	d := &driver{Options: opts, ctx: ctx}
	if d.tuning, err = tuning.Parse(opts.Tuning); err != nil {
		return nil, err
	}
	if opts.Cached {
		objects := cache.OpenObjects()
		defer objects.Close()
		d.objects = objects
	}
	m := &hlo.Module{Funcs: reachable(source), Strings: source.Strings}
	if err := d.pass("verify", func() (fmt.Stringer, error) { return m, m.Verify() }); err != nil {
		return nil, err
	}
	out := &format.Module{Exports: exports(m), Metadata: source.Metadata, Strings: source.Strings}
	if d.sizes, err = estimate(m, opts.Hints); err != nil {
		return nil, err
	}
	if err := d.simplify(m); err != nil {
		return nil, err
	}
	for i := range out.Exports {
		out.Exports[i].Signature.Caches = m.Funcs[i].Signature.Caches
	}
	var lowerings []*lowering
	for _, name := range targets {
		kinds, err := d.lowerings(name, m)
		if err != nil {
			return nil, err
		}
		lowerings = append(lowerings, kinds...)
	}
	weights, host := &pack.Store{Shared: len(lowerings) > 1}, sequencer.New(out)
	for _, l := range lowerings {
		if err := d.lower(l, &hlo.Module{Funcs: slices.Clone(m.Funcs)}, weights, host); err != nil {
			return nil, err
		}
		out.Programs = append(out.Programs, *l.out)
	}
	return out, nil
}

// simplify runs the passes that suit every machine.
func (d *driver) simplify(m *hlo.Module) error {
	if err := d.rewrite("", simplifying, m); err != nil {
		return err
	}
	if d.Precision == "" {
		return d.rewrite("", legalizing, m)
	}
	plan := &quantize.Plan{Precision: d.Precision}
	if d.Plan != nil {
		if err := d.pass("calibrate", func() (_ fmt.Stringer, err error) { plan, err = d.Plan(m); return nil, err }); err != nil {
			return err
		}
	}
	return d.rewrite("", append([]target.Pass{{Name: "quantize", Run: plan.Apply}}, legalizing...), m)
}

// rewrite replaces m's functions by what each of some passes makes of them.
func (d *driver) rewrite(prefix string, passes []target.Pass, m *hlo.Module) error {
	for _, pass := range passes {
		err := d.pass(prefix+pass.Name, func() (fmt.Stringer, error) {
			for i, f := range m.Funcs {
				m.Funcs[i] = pass.Run(f)
			}
			if err := m.Verify(); err != nil {
				panic(err.Error())
			}
			return m, nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// verifies reports whether regions and kernel IR are verified, as the tensor IR always is.
func (d *driver) verifies() bool { return testing.Testing() || d.SourceOnly || d.DumpIR != "" }

// pass runs one step of the compilation, times it, and dumps what it gives.
func (d *driver) pass(name string, run func() (fmt.Stringer, error)) (err error) {
	defer target.ReportBug(&err, "running "+name)
	if err := d.ctx.Err(); err != nil {
		return err
	}
	d.running, d.passes, d.apart = name, d.passes+1, 0
	d.Observe(Event{Pass: name})
	start := time.Now()
	var result fmt.Stringer
	if failure := hlo.Catch(func() { result, err = run() }); failure != nil {
		return failure
	}
	if err != nil {
		return err
	}
	d.Observe(Event{Pass: name, Elapsed: max(time.Since(start)-d.apart, 1)})
	if d.DumpIR == "" || result == nil {
		return nil
	}
	return d.dump(name+".txt", result.String())
}

func (d *driver) dump(name, text string) error {
	if err := os.MkdirAll(d.DumpIR, 0o777); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(d.DumpIR, fmt.Sprintf("%02d-%s", d.passes, name)), []byte(text), 0o666)
}

// reachable lists the exported functions, and then the others that they call.
func reachable(m *hlo.Module) []*hlo.Func {
	funcs := slices.DeleteFunc(slices.Clone(m.Funcs), func(f *hlo.Func) bool { return f.Signature == nil })
	for i := 0; i < len(funcs); i++ {
		for v := range funcs[i].Body.All() {
			if v.Op != hlo.Call {
				continue
			}
			if callee := m.Func(v.Attr.(string)); callee != nil && !slices.Contains(funcs, callee) {
				funcs = append(funcs, callee)
			}
		}
	}
	return funcs
}

func exports(m *hlo.Module) []format.Export {
	var exports []format.Export
	for _, f := range m.Funcs {
		if f.Signature != nil {
			exports = append(exports, format.Export{Name: f.Name, Signature: f.Exported()})
		}
	}
	return exports
}
