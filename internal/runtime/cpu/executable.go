// Package cpu is the device that runs kernels in this process: it loads their machine code, calls it without
// cgo, and shares the work between threads.
package cpu

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/runtime/hal"
	"github.com/tenon/tenon/internal/runtime/mem"
)

type executable struct {
	code      []byte    // the mapped library
	kernels   []uintptr // their entry points
	constants [][]byte
	copied    []byte // the mapping that holds the constants, if they had to move
	threads   int

	mu   sync.Mutex
	idle []*stream
}

// Available returns why this system cannot run kernels, or nil if it can.
func Available() error {
	if !canCall {
		return fmt.Errorf("compiled code runs on Linux, macOS and Windows with amd64 or arm64, and on linux/arm; this is %s/%s",
			runtime.GOOS, runtime.GOARCH)
	}
	return nil
}

// Choose returns the first of variants that this machine can run.
func Choose(variants []format.Variant) (*format.Variant, error) {
	var held []string
	for i, v := range variants {
		if v.Arch == runtime.GOARCH && Supports(v.Features) {
			return &variants[i], nil
		}
		held = append(held, v.Name)
	}
	return nil, fmt.Errorf("the module has code for %s, which this %s CPU cannot run: compile it with %[2]s added to --cpu, or here with --cpu host",
		strings.Join(held, ", "), ArchName(runtime.GOARCH))
}

// ArchName returns the name that --cpu has for one of Go's architectures.
func ArchName(arch string) string {
	if arch == "arm" {
		return "armv7"
	}
	return arch
}

func (device) Load(program *format.Program, constants [][]byte, options hal.Options) (hal.Executable, error) {
	e := &executable{constants: constants, threads: options.Threads}
	if err := errors.Join(e.loadKernels(program), e.alignConstants()); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return e, nil
}

func (e *executable) loadKernels(program *format.Program) error {
	if len(program.Kernels) == 0 {
		return nil
	}
	variant, err := Choose(program.Variants)
	if err != nil {
		return err
	}
	if n := len(variant.Executables); n != 1 {
		return fmt.Errorf("the module's code for %s is in %d libraries, and must be in one", variant.Name, n)
	}
	var functions map[string]function
	if e.code, functions, err = loadELF(variant.Executables[0].Code); err != nil {
		return fmt.Errorf("cannot load the module's code for %s: %w", variant.Name, err)
	}
	for _, k := range program.Kernels {
		f, ok := functions[k.Name]
		if !ok {
			return fmt.Errorf("the module's code for %s lacks the kernel %q", variant.Name, k.Name)
		}
		e.kernels = append(e.kernels, f.address)
	}
	return writePerfMap(functions)
}

// alignConstants copies the constants if the module does not lie on a cache line, as embedded files do not.
// Kernels would be right without it, but slower.
func (e *executable) alignConstants() (err error) {
	misplaced := func(c []byte) bool { return len(c) > 0 && mem.Address(c)%alignment != 0 }
	if !slices.ContainsFunc(e.constants, misplaced) {
		return nil
	}
	size := 0
	for _, c := range e.constants {
		size += mem.RoundUp(len(c), alignment)
	}
	if e.copied, err = mem.Map(size); err != nil {
		return fmt.Errorf("cannot get %d bytes for the module's weights: %w", size, err)
	}
	mem.PreferHugePages(e.copied)
	e.constants = slices.Clone(e.constants)
	rest := e.copied
	for i, c := range e.constants {
		e.constants[i], rest = rest[:copy(rest, c)], rest[mem.RoundUp(len(c), alignment):]
	}
	return mem.Protect(e.copied, mem.Read)
}

func (e *executable) Constant(ordinal int) hal.Buffer { return outside(e.constants[ordinal]) }

// Begin takes the stream that ended last, whose arena is the likeliest to be in cache and whose helpers may still
// be awake.
func (e *executable) Begin() (hal.Stream, error) {
	var s *stream
	e.mu.Lock()
	if n := len(e.idle); n > 0 {
		s, e.idle = e.idle[n-1], e.idle[:n-1]
	}
	e.mu.Unlock()
	if s == nil {
		stack, err := getStack()
		if err != nil {
			return nil, err
		}
		s = &stream{executable: e, team: &team{stack: stack}}
	}
	s.team.begin(e.threads)
	return s, nil
}

// recycle keeps an ended stream, unless a burst of calls has left more than could run at once.
func (e *executable) recycle(s *stream) {
	e.mu.Lock()
	keep := len(e.idle) < 2*int(processors.Load())
	if keep {
		e.idle = append(e.idle, s)
	}
	e.mu.Unlock()
	if !keep {
		s.close()
	}
}

func (e *executable) Close() (err error) {
	for _, s := range e.idle {
		s.close()
	}
	for _, mapping := range [][]byte{e.code, e.copied} {
		if mapping != nil {
			err = errors.Join(err, mem.Unmap(mapping))
		}
	}
	e.idle, e.code, e.copied = nil, nil, nil
	return err
}
