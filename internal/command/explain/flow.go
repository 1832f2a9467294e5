package explain

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/pipeline"
)

// A flow is a function as a graph: its steps in order, and the buffers that pass between them.
type flow struct {
	Name, Signature string
	Steps           []*step
	Buffers         []*buffer
	Sizes           []size // each depends only on earlier ones, and the first is unknown
}

// A step is a dispatch, a call or an import.
type step struct {
	Kernel        int    // or -1
	Callee        string `json:",omitempty"`
	Within        []string
	Nodes         []node
	Type, Formula string `json:",omitempty"`
	Reads, Writes []int
	WeightBytes   int
}

type node struct{ Op, Text string }

type buffer struct {
	Input, Output string `json:",omitempty"` // its names in the signature
	Size          int    // in Sizes
	First, Last   int    // the steps during which it is held
	written       bool
}

// A size is an integer of the host program, which the page evaluates for the sizes of inputs that its reader sets.
type size struct {
	Op    string
	Value int64  `json:",omitempty"` // of a constant; of an open size, its axis
	Args  []int  `json:",omitempty"`
	Name  string `json:",omitempty"`
	Input int    `json:",omitempty"`
}

// A tracer reads a function once, from top to bottom. A register that branches or a loop assign more than once may hold
// any of those buffers.
type tracer struct {
	flow
	module  *format.Module
	program *format.Program
	code    []format.Instr
	origins map[string][]pipeline.Origin // those of each kernel that are not yet met

	ints    map[int32]int
	buffers map[int32][]int
	weights map[int32]int
	owned   map[int32]bool // the next dispatch updates it in place
	blocks  []block        // in order of their starts
}

// A block is the instructions of a loop or of a branch.
type block struct {
	kind       string
	start, end int
}

func trace(m *format.Module, p *format.Program, ordinal int, origins map[string][]pipeline.Origin) *flow {
	f := &p.Functions[ordinal]
	t := &tracer{
		flow: flow{Name: f.Name, Sizes: []size{{Op: "unknown"}}}, module: m, program: p, code: f.Code, origins: origins,
		ints: map[int32]int{}, buffers: map[int32][]int{}, weights: map[int32]int{}, owned: map[int32]bool{},
	}
	var signature format.Signature
	if ordinal < len(m.Exports) {
		signature = m.Exports[ordinal].Signature
		t.Signature = signature.String()
	}
	t.arguments(f, format.Tensors(signature.Inputs))
	t.findBlocks()
	outputs := format.Tensors(signature.Outputs)
	for pc := range f.Code {
		t.instr(pc, outputs)
	}
	return &t.flow
}

func nameIn(params []format.Param, i int, noun string) string {
	if i < len(params) && params[i].Name != "" {
		return params[i].Name
	}
	return fmt.Sprint(noun, " ", i)
}

func (t *tracer) arguments(f *format.Function, params []format.Param) {
	for i := range f.BufferArgs {
		b := t.newBuffer(int32(i), 0)
		b.Input, b.written = nameIn(params, i, "argument"), true
	}
	var r int32
	for i, p := range params {
		for axis, d := range p.Dims {
			s := size{Op: "const", Value: d.Size}
			if d.Size == format.Dynamic {
				s = size{Op: "open", Value: int64(axis), Input: i, Name: cmp.Or(d.Name, fmt.Sprintf("%s[%d]", nameIn(params, i, "argument"), axis))}
			}
			t.ints[r], r = t.newSize(s), r+1
		}
	}
}

// findBlocks knows the sequencer's habits. A loop ends with a jump backwards, and leaves by a jump to just after that.
// Every branch but the last starts with a conditional jump, and ends with a jump over those that follow.
func (t *tracer) findBlocks() {
	for pc, in := range t.code {
		to := int(in.Imm)
		switch {
		case in.Op == format.OpJump && to <= pc:
			t.blocks = append(t.blocks, block{"loop", to, pc})
		case in.Op == format.OpJumpIfZero && to > pc && t.code[to-1].Op == format.OpJump && int(t.code[to-1].Imm) >= to:
			t.blocks = append(t.blocks, block{"if", pc, to - 1}, block{"else", to, int(t.code[to-1].Imm) - 1})
		}
	}
	slices.SortStableFunc(t.blocks, func(a, b block) int { return cmp.Or(a.start-b.start, b.end-a.end) })
}

func (t *tracer) newSize(s size) int {
	t.Sizes = append(t.Sizes, s)
	return len(t.Sizes) - 1
}

func (t *tracer) newBuffer(r int32, size int) *buffer {
	b := &buffer{Size: size, First: len(t.Steps), Last: len(t.Steps)}
	t.buffers[r], t.Buffers = append(t.buffers[r], len(t.Buffers)), append(t.Buffers, b)
	return b
}

func (t *tracer) sizesIn(registers []int32) (sizes []int) {
	for _, r := range registers {
		sizes = append(sizes, t.ints[r])
	}
	return sizes
}

func union(a, b []int) []int {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

func (t *tracer) instr(pc int, outputs []format.Param) {
	switch in := &t.code[pc]; in.Op {
	case format.OpConst:
		t.ints[in.I[0]] = t.newSize(size{Op: "const", Value: in.Imm})
	case format.OpCopy:
		t.ints[in.I[0]] = t.ints[in.I[1]]
	case format.OpAddSize, format.OpMulSize, format.OpDivSize, format.OpMin, format.OpMax:
		t.ints[in.I[0]] = t.newSize(size{Op: in.Op.String(), Args: t.sizesIn(in.I[1:])})
	case format.OpConstant:
		t.weights[in.B[0]] = len(t.module.Constants[in.Imm])
	case format.OpDerived:
		t.weights[in.B[0]] = int(t.program.Derived[in.Imm].Size)
	case format.OpAlloc, format.OpOutput:
		factors := append(t.sizesIn(in.I), t.newSize(size{Op: "const", Value: in.Imm}))
		t.newBuffer(in.B[0], t.newSize(size{Op: format.OpMulSize.String(), Args: factors}))
	case format.OpShare, format.OpMove:
		t.buffers[in.B[0]] = union(t.buffers[in.B[0]], t.buffers[in.B[1]])
	case format.OpOwn:
		if t.owned[in.B[0]] = true; len(t.buffers[in.B[0]]) == 0 { // a copy of a constant
			t.newBuffer(in.B[0], 0)
		}
	case format.OpStore:
		t.each(in.B, func(_, i int) { t.Buffers[i].written = true })
	case format.OpRelease:
		t.each(in.B, func(_, i int) { t.Buffers[i].Last = max(t.Buffers[i].Last, len(t.Steps)-1) })
	case format.OpReturn:
		t.each(in.B, func(result, i int) {
			t.Buffers[i].Output, t.Buffers[i].Last = nameIn(outputs, result, "result"), len(t.Steps)-1
		})
	case format.OpDispatch:
		t.dispatch(t.newStep(pc), in)
	case format.OpCall:
		callee := &t.program.Functions[in.Imm]
		t.call(t.newStep(pc), in, "call "+callee.Name, callee.BufferArgs)
	case format.OpImport:
		callee := &t.module.Imports[in.Imm]
		t.call(t.newStep(pc), in, "import "+callee.Name, len(format.Tensors(callee.Signature.Inputs)))
	}
}

// each visits the buffers that some registers may hold, with the register's place in the list.
func (t *tracer) each(registers []int32, visit func(place, buffer int)) {
	for place, r := range registers {
		for _, i := range t.buffers[r] {
			visit(place, i)
		}
	}
}

func (t *tracer) newStep(pc int) *step {
	s := &step{Kernel: -1, Nodes: nodes(t.program.LocOf(&t.code[pc]))}
	for _, b := range t.blocks {
		if b.start <= pc && pc <= b.end {
			s.Within = append(s.Within, b.kind)
		}
	}
	for _, r := range t.code[pc].B {
		s.WeightBytes += t.weights[r]
	}
	return s
}

func nodes(locs ...*format.Loc) (all []node) {
	for _, l := range locs {
		if stack := l.Stack(); len(stack) > 0 {
			all = append(all, node{l.Op, stack[0]})
		}
	}
	return all
}

func (t *tracer) dispatch(s *step, in *format.Instr) {
	s.Kernel = int(in.Imm)
	name := t.program.Kernels[in.Imm].Name
	if origins := t.origins[name]; len(origins) > 0 {
		s.Nodes, s.Type, s.Formula, t.origins[name] = nodes(origins[0].Nodes...), origins[0].Type, origins[0].Formula, origins[1:]
	}
	t.finish(s, in.B)
}

func (t *tracer) call(s *step, in *format.Instr, callee string, args int) {
	s.Callee = callee
	for _, r := range in.B[args:] {
		t.newBuffer(r, 0)
	}
	t.finish(s, in.B)
}

// finish adds a step. It writes the buffers that nothing has yet, and reads the others.
func (t *tracer) finish(s *step, registers []int32) {
	t.each(registers, func(place, i int) {
		b := t.Buffers[i]
		if b.written {
			s.Reads = union(s.Reads, []int{i})
		}
		if !b.written || t.owned[registers[place]] {
			s.Writes = union(s.Writes, []int{i})
		}
		b.written, b.Last = true, len(t.Steps)
	})
	clear(t.owned)
	t.Steps = append(t.Steps, s)
}
