package cpu

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tenon/tenon/internal/codegen/cpu"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/machine"
	"github.com/tenon/tenon/internal/target"
	"github.com/tenon/tenon/internal/target/llvm"
	"github.com/tenon/tenon/internal/target/toolchain"
)

// A class is the kernels that clang compiles in the same way.
type class struct {
	keepOrder bool
	scalar    bool // the user's loops, or a sort, which gain from the optimiser
	linked    bool
}

func classOf(k *target.Kernel) class {
	kind := k.Region.Kind
	return class{k.Schedules[0].(*cpu.Schedule).KeepOrder, kind == formula.Custom || kind == formula.Sort, kind == formula.Custom && k.Region.Call.Body == nil}
}

// passesOf returns how a batch is compiled. On ARM, instructions are selected by patterns that the optimiser brings about.
func (c *compilation) passesOf(b *target.Batch) (passes toolchain.Passes, linked bool) {
	var how class
	if len(b.Kernels) > 0 {
		how = classOf(b.Kernels[0])
	}
	return toolchain.Passes{Form: llvm.Form(how.scalar || c.cpus[b.Machine].Arch != "amd64"), KeepOrder: how.keepOrder}, how.linked
}

// digestOf names a kernel by what it computes, whichever model it is in and wherever.
func digestOf(k *target.Kernel) string {
	return fmt.Sprintf("k%x", sha256.Sum256([]byte(k.Region.Key())))
}

// batchesOf returns at least one batch, so that there is something to link. All the kernels that call the user's files are in
// one, so that those are compiled once.
//
// Starting clang takes as long as compiling a kernel, so objects are made and cached for batches. The kernels are in the order of
// their digests, and the digests say where a batch ends. A kernel that changes then changes only the batches around the place that it
// leaves and the place that it takes.
func batchesOf(kernels []*target.Kernel) [][]int {
	const ending, most = "0", 16 // One digest in 16 has that ending, so a batch has 10 kernels on average.
	digests, order := make([]string, len(kernels)), hlo.Range(len(kernels))
	for i, k := range kernels {
		digests[i] = digestOf(k)
	}
	slices.SortFunc(order, func(a, b int) int { return strings.Compare(digests[a], digests[b]) })
	var batches [][]int
	open := map[class]int{}
	for _, i := range order {
		c := classOf(kernels[i])
		b, ok := open[c]
		if !ok {
			b, open[c], batches = len(batches), len(batches), append(batches, nil)
		}
		batches[b] = append(batches[b], i)
		if !c.linked && (strings.HasSuffix(digests[i], ending) || len(batches[b]) == most) {
			delete(open, c)
		}
	}
	if batches == nil {
		return [][]int{nil}
	}
	return batches
}

func (c *compilation) build(ctx context.Context, kernels []*target.Kernel) ([]format.Variant, error) {
	dir, err := os.MkdirTemp("", "tenon-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	batches := batchesOf(kernels)
	variants, err := target.LLVM{
		Translate: func(b *target.Batch) (string, error) {
			passes, _ := c.passesOf(b)
			source := llvm.Emit(c.cpus[b.Machine], passes.Form, b.Funcs...)
			if passes.KeepOrder {
				source += "; compiled with no instruction scheduling\n"
			}
			return source, nil
		},
		Compile: func(ctx context.Context, b *target.Batch) ([]byte, error) {
			return nil, c.compile(ctx, b, filepath.Join(dir, b.Name+".o"))
		},
	}.Build(ctx, c.Options, c.names(), kernels, batches)
	if err != nil || c.SourceOnly {
		return variants, err
	}
	start := time.Now()
	for i, m := range c.cpus {
		code, err := c.link(ctx, m, dir, len(batches))
		if err != nil {
			return nil, err
		}
		variants[i] = format.Variant{Name: m.Name, Arch: m.Arch, Features: m.Requires, Executables: format.Holding(code, len(kernels))}
	}
	c.Linking(time.Since(start))
	return variants, nil
}

// compile writes a batch's object file. Clang and the cache know each kernel by its digest, since its name has its place in the
// model. The names, which are shorter, then overwrite the digests in the object's table of strings.
func (c *compilation) compile(ctx context.Context, b *target.Batch, path string) error {
	passes, linked := c.passesOf(b)
	if linked {
		return c.compileLinked(ctx, c.cpus[b.Machine], b.Funcs, path)
	}
	var toDigests, toNames []string
	for _, k := range b.Kernels {
		digest := digestOf(k)
		toDigests = append(toDigests, "@"+k.Name+"(", "@"+digest+"(", "@"+k.Name+".", "@"+digest+".")
		toNames = append(toNames, digest+"\x00", k.Name+strings.Repeat("\x00", len(digest)+1-len(k.Name)))
	}
	object, err := c.tools.Compile(ctx, strings.NewReplacer(toDigests...).Replace(b.Source), c.cpus[b.Machine], passes, path)
	if err != nil {
		return err
	}
	return os.WriteFile(path, []byte(strings.NewReplacer(toNames...).Replace(string(object))), 0o600)
}

// link returns the library of a CPU's object files, which are in dir.
func (c *compilation) link(ctx context.Context, m machine.CPU, dir string, count int) ([]byte, error) {
	library, objects := filepath.Join(dir, m.Name+".so"), make([]string, count)
	for i := range objects {
		objects[i] = filepath.Join(dir, fmt.Sprint(m.Name, ".", i, ".o"))
	}
	if err := c.tools.Link(ctx, m, objects, library); err != nil {
		return nil, c.explainLinker(err)
	}
	return os.ReadFile(library)
}
