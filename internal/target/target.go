// Package target is the registry of back ends.
package target

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/ir/formula"
)

// A Backend starts a compilation for one kind of device. It fails at once if the options or the tools rule that out.
type Backend func(Options) (Compilation, error)

// A Compilation generates the kernels of one module.
type Compilation interface {
	// Prepare takes over the regions, and settles what all variants of each one's kernel share, such as the layout of
	// its weights.
	Prepare(regions []*formula.Region) []Kernel
	// Build compiles kernels that it prepared, under the given names, into variants, the best first.
	Build(ctx context.Context, kernels []Kernel, names []string) ([]format.Variant, error)
}

// A Kernel is a region that a Compilation has prepared.
type Kernel interface {
	// Interface says how the host program calls it.
	Interface() *formula.Interface
	// Key is the same for kernels whose code is.
	Key() string
}

// Options are what a Backend is told of a compilation.
type Options struct {
	CPUs       []string
	CUDA       CUDA
	Link       []string                      // files of C or LLVM IR, for the CPU
	SourceOnly bool                          // Build runs no toolchain: each kernel is an executable of its own, which holds what the emitter wrote
	Dump       func(name, text string) error // nil unless intermediate code is wanted
	Progress   func(done, total int)
	Linking    func(elapsed time.Duration) // hears how much of Build the linker took
}

// CUDA is the options of the back end of that name, which compiler.Options describes.
type CUDA struct {
	Archs     []string
	Libdevice string
	TF32      bool
}

var backends = map[string]Backend{}

// Register adds a back end. It is called from an init function.
func Register(name string, backend Backend) { backends[name] = backend }

// Lookup returns a back end that Names or Match has named.
func Lookup(name string) Backend { return backends[name] }

// Names lists the back ends in order.
func Names() []string {
	var names []string
	for name := range backends {
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}

// Match lists, in order, the back ends that any of the names or globs stands for.
func Match(patterns []string) ([]string, error) {
	var matched []string
	for _, pattern := range patterns {
		names := slices.DeleteFunc(Names(), func(name string) bool {
			ok, err := path.Match(pattern, name)
			return !ok || err != nil
		})
		if len(names) == 0 {
			return nil, fmt.Errorf("unknown target %q: the targets are %s", pattern, strings.Join(Names(), ", "))
		}
		matched = append(matched, names...)
	}
	slices.Sort(matched)
	return slices.Compact(matched), nil
}
