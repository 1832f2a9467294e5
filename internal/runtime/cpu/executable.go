// Package cpu is the device that runs kernels in this process: it loads their machine code, calls it without
// cgo, and shares the work between threads.
package cpu

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/format/errkind"
	"github.com/tenon/tenon/internal/runtime/hal"
	"github.com/tenon/tenon/internal/runtime/idle"
	"github.com/tenon/tenon/internal/runtime/mem"
)

type executable struct {
	code      []byte    // the mapped library
	kernels   []uintptr // their entry points
	constants [][]byte
	copied    []byte // the mapping that holds the constants, if they had to move
	derived   []byte // the mapping that Reserve made
	threads   int
	idle      idle.List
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
	e := &executable{constants: constants, threads: options.Threads, idle: idle.List{Calls: 16, Period: 2 * time.Second}}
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
	sizes := make([]int, len(e.constants))
	for i, c := range e.constants {
		sizes[i] = len(c)
	}
	var copies [][]byte
	if e.copied, copies, err = mapWeights(sizes); err != nil {
		return fmt.Errorf("cannot get memory for the module's weights: %w", err)
	}
	for i, c := range e.constants {
		mem.CopyAll(copies[i], c)
	}
	e.constants = copies
	return mem.Protect(e.copied, mem.Read)
}

// mapWeights returns one mapping, and a piece of it of each size that starts on a cache line.
func mapWeights(sizes []int) (mapping []byte, pieces [][]byte, err error) {
	total := alignment // A mapping cannot be empty.
	for _, size := range sizes {
		total += mem.RoundUp(size, alignment)
	}
	if mapping, err = mem.Map(total); err != nil {
		return nil, nil, errkind.Mark(errkind.ErrOutOfMemory, err)
	}
	mem.PreferHugePages(mapping)
	rest := mapping
	for _, size := range sizes {
		pieces, rest = append(pieces, rest[:size]), rest[mem.RoundUp(size, alignment):]
	}
	return mapping, pieces, nil
}

func (e *executable) Reserve(sizes []int) (buffers []hal.Buffer, err error) {
	var pieces [][]byte
	e.derived, pieces, err = mapWeights(sizes)
	for _, piece := range pieces {
		buffers = append(buffers, outside(piece))
	}
	return buffers, err
}

func (e *executable) Constant(ordinal int) hal.Buffer { return outside(e.constants[ordinal]) }

func (e *executable) Begin() (hal.Stream, error) {
	s, ok := e.idle.Take().(*stream)
	if !ok {
		stack, err := getStack()
		if err != nil {
			return nil, err
		}
		s = &stream{executable: e, team: &team{stack: stack}}
	}
	s.arena.budget, s.copies = math.MaxInt, context.Background()
	s.team.begin(e.threads)
	return s, nil
}

func (e *executable) Close() (err error) {
	e.idle.Clear()
	for _, mapping := range [][]byte{e.code, e.copied, e.derived} {
		if mapping != nil {
			err = errors.Join(err, mem.Unmap(mapping))
		}
	}
	e.code, e.copied, e.derived = nil, nil, nil
	return err
}
