// Package sequencer writes the host program: the bytecode that computes sizes, plans memory and dispatches kernels.
//
// It assumes steps whose weights are packed and whose regions each have a kernel. It guarantees that every check on sizes comes
// before the dispatches that rely on it, and that every buffer is released on each path.
//
// The memory plan is the lifetimes. Each temporary is allocated just before the kernel that writes it and released
// just after the last that reads it, and the runtime finds it a place in the call's arena. An update takes over the
// buffer of a tensor that dies there, so a loop changes what it carries in place.
package sequencer

import (
	"bytes"
	"fmt"
	"hash/maphash"
	"slices"

	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/literal"
	"github.com/tenon/tenon/internal/passes/partition"
)

// Dispatch says which kernel does a region's work, and what it takes.
type Dispatch struct {
	Kernel int
	*formula.Interface
}

// Sequencer adds programs to a module. They share its constants and imports.
type Sequencer struct {
	module    *format.Module
	seed      maphash.Seed
	constants map[uint64][]int // ordinals, by a hash of the content
	literals  map[*literal.Tensor]int
}

// New returns a Sequencer for a module.
func New(m *format.Module) *Sequencer {
	return &Sequencer{m, maphash.MakeSeed(), map[uint64][]int{}, map[*literal.Tensor]int{}}
}

// Sequence writes the bytecode of functions, whose exported ones come first, into a program.
func (s *Sequencer) Sequence(out *format.Program, funcs []*partition.Func, dispatches map[*formula.Region]Dispatch) {
	p := &program{s, out, funcs, dispatches, map[string]int{}, map[format.Loc]int{}, nil}
	for _, f := range funcs {
		out.Functions = append(out.Functions, p.function(f))
	}
	for _, t := range p.derived {
		p.derive(t)
	}
	for _, f := range funcs {
		for step := range f.Body.All() {
			if d, ok := dispatches[step.Region]; ok && out.Kernels[d.Kernel].Flops == 0 {
				p.countFlops(d)
			}
		}
	}
}

type program struct {
	*Sequencer
	out        *format.Program
	funcs      []*partition.Func
	dispatches map[*formula.Region]Dispatch
	messages   map[string]int
	locs       map[format.Loc]int
	derived    []*formula.Tensor // by ordinal
}

// derivedOrdinal returns a tensor's place among the program's derived weights.
func (p *program) derivedOrdinal(t *formula.Tensor) int {
	if !slices.Contains(p.derived, t) {
		p.derived = append(p.derived, t)
	}
	return slices.Index(p.derived, t)
}

// derive adds the function that computes a derived tensor. Its arguments are the constants that it reads, and then the tensor.
func (p *program) derive(t *formula.Tensor) {
	d, record := p.dispatches[t.Derived], format.Derived{Function: len(p.out.Functions), Size: int64(t.Bytes())}
	f := p.newFunction(fmt.Sprint("derive.", len(p.out.Derived)))
	for _, buffer := range d.Buffers {
		if f.homes[buffer] = f.newBuffer(); buffer.Literal != nil {
			record.Sources = append(record.Sources, p.constant(buffer))
		}
	}
	f.BufferArgs = f.Buffers
	f.launch(d)
	f.emit(format.OpReturn, 0, nil, nil)
	p.out.Functions, p.out.Derived = append(p.out.Functions, f.Function), append(p.out.Derived, record)
}

// countFlops gives a kernel the function that counts its operations, unless that takes more than its sizes.
func (p *program) countFlops(d Dispatch) {
	if slices.ContainsFunc(d.Flops.Symbols(), func(s dim.Expr) bool { return !slices.Contains(d.Symbols, s) }) {
		return
	}
	k := &p.out.Kernels[d.Kernel]
	f := p.newFunction(k.Name + ".flops")
	f.Ints, f.IntArgs = k.Sizes, k.Sizes
	for i, symbol := range d.Symbols {
		f.sizes[0][symbol] = register(i)
	}
	f.emit(format.OpReturn, 0, regs(f.size(d.Flops)), nil)
	k.Flops, p.out.Functions = len(p.out.Functions), append(p.out.Functions, f.Function)
}

// constant returns the ordinal of the constant that holds t. Equal bytes are stored once.
func (s *Sequencer) constant(t *formula.Tensor) int {
	if ordinal, ok := s.literals[t.Literal]; ok {
		return ordinal
	}
	data := t.Literal.Packed()
	hash := maphash.Bytes(s.seed, data)
	i := slices.IndexFunc(s.constants[hash], func(ordinal int) bool { return bytes.Equal(s.module.Constants[ordinal], data) })
	if i < 0 {
		i, s.constants[hash] = len(s.constants[hash]), append(s.constants[hash], len(s.module.Constants))
		s.module.Constants = append(s.module.Constants, data)
	}
	s.literals[t.Literal] = s.constants[hash][i]
	return s.constants[hash][i]
}

func (s *Sequencer) importOrdinal(wanted *format.Import) int {
	i := slices.IndexFunc(s.module.Imports, func(known format.Import) bool { return fmt.Sprint(known) == fmt.Sprint(*wanted) })
	if i < 0 {
		i, s.module.Imports = len(s.module.Imports), append(s.module.Imports, *wanted)
	}
	return i
}

// intern returns the ordinal of an item, which it adds to the list if its key is new.
func intern[K comparable, T any](ordinals map[K]int, list *[]T, key K, item T) int {
	ordinal, ok := ordinals[key]
	if !ok {
		ordinal = len(*list)
		ordinals[key], *list = ordinal, append(*list, item)
	}
	return ordinal
}
