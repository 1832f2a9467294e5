package target

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// A Batch is some kernels for one machine, which become one executable or object file.
type Batch struct {
	Name    string // such as "sm_80.2"
	Machine int
	Kernels []*Kernel
	Funcs   []*kernel.Func // of each of Kernels
	Source  string         // what Translate made of those
}

// An LLVM is a back end's way from kernel IR to code, through clang.
type LLVM struct {
	Translate func(*Batch) (string, error) // to LLVM IR
	Compile   func(context.Context, *Batch) ([]byte, error)
}

// Build emits, translates and compiles each batch for each machine, on all cores. It returns a variant for each machine, with
// an executable for each batch.
func (l LLVM) Build(ctx context.Context, opts Options, machines []string, kernels []*Kernel, batches [][]int) ([]format.Variant, error) {
	if opts.SourceOnly {
		batches = slices.Collect(slices.Chunk(hlo.Range(len(kernels)), 1))
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	var mu sync.Mutex
	done, variants := 0, make([]format.Variant, len(machines))
	for i, name := range machines {
		variants[i] = format.Variant{Name: name, Executables: make([]format.Executable, len(batches))}
		for j, ordinals := range batches {
			group.Go(func() error {
				code, err := l.build(ctx, opts, &Batch{Name: fmt.Sprint(name, ".", j), Machine: i, Kernels: hlo.Pick(kernels, ordinals)})
				variants[i].Executables[j] = format.Executable{Code: code, Kernels: ordinals}
				mu.Lock()
				defer mu.Unlock()
				done += len(ordinals)
				opts.Progress(done, len(kernels)*len(machines))
				return err
			})
		}
	}
	return variants, group.Wait()
}

func (l LLVM) build(ctx context.Context, opts Options, b *Batch) (code []byte, err error) {
	defer ReportBug(&err, "generating the kernels "+b.Name)
	for _, k := range b.Kernels {
		b.Funcs = append(b.Funcs, k.Emit(b.Machine))
	}
	if err := opts.Inspect(b.Name, b.Funcs); err != nil {
		return nil, err
	}
	if b.Source, err = l.Translate(b); err != nil {
		return nil, err
	}
	if opts.Dump != nil {
		if err := opts.Dump(b.Name+".ll", b.Source); err != nil {
			return nil, err
		}
	}
	if opts.SourceOnly {
		return []byte(b.Source), nil
	}
	return l.Compile(ctx, b)
}

// Inspect verifies and dumps kernel IR, where the options ask for that.
func (opts Options) Inspect(name string, funcs []*kernel.Func) error {
	var text strings.Builder
	for _, f := range funcs {
		if opts.Verify {
			if err := f.Verify(); err != nil {
				return fmt.Errorf("compiler bug in the kernel %s of %s: %w", f.Name, name, err)
			}
		}
		if opts.Dump != nil {
			text.WriteString(f.String())
		}
	}
	if opts.Dump == nil {
		return nil
	}
	return opts.Dump(name+".kernels", text.String())
}
