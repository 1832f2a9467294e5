package llvm

import (
	"strconv"
	"strings"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// A CPU's kernel is written with no dead code, and with each value outside all the loops that do not change it. That is all that
// LLVM's optimiser would do for it that matters: see Direct.

// A listing is text that can be added to at places behind its end.
type listing struct {
	pieces []*strings.Builder
	to     *strings.Builder // the piece being written
}

func (l *listing) Write(p []byte) (int, error) {
	if l.to == nil {
		l.split()
	}
	return l.to.Write(p)
}

// split returns the present end of the text, as a place for at.
func (l *listing) split() *strings.Builder {
	place := new(strings.Builder)
	l.to = new(strings.Builder)
	l.pieces = append(l.pieces, place, l.to)
	return place
}

// at puts what write adds to the text at an earlier place.
func (l *listing) at(place *strings.Builder, write func()) {
	end := l.to
	l.to = place
	write()
	l.to = end
}

func (l *listing) String() string {
	var text strings.Builder
	for _, piece := range l.pieces {
		text.WriteString(piece.String())
	}
	return text.String()
}

// A placement knows where a function's values can go. The zero value leaves each where the kernel has it.
type placement struct {
	live  []bool // by value ID
	depth []int  // likewise: the number of loops around its definition
	loops []loop // that are open, the outermost first
	// pointers has those that each open block has computed.
	pointers []map[element]pointer
}

type loop struct {
	preheader *strings.Builder // runs once before the loop
	// certain counts the blocks that are open in a body that is sure to run after the preheader, or is 0.
	certain int
}

func place(k *kernel.Func) placement {
	p := placement{live: make([]bool, k.NumValues()), depth: make([]int, k.NumValues())}
	var use func(v *kernel.Value)
	use = func(v *kernel.Value) {
		if p.live[v.ID] {
			return
		}
		p.live[v.ID] = true
		for i, arg := range v.Args {
			for i == 0 && v.Memory != nil && isSumOfTerms(arg) {
				use(arg.Args[1])
				arg = arg.Args[0]
			}
			use(arg)
		}
	}
	for v := range k.Body.All() {
		if !isPure(v) && v.Op != kernel.Load && v.Op != kernel.Get && v.Op != kernel.Abreast {
			use(v)
		}
	}
	return p
}

// isPure reports whether an op of a CPU's kernel only computes a value from its arguments.
func isPure(v *kernel.Value) bool { return v.Op < kernel.Load || v.Op == kernel.Address }

func (f *function) enterLoop(certain int) { f.loops = append(f.loops, loop{f.body.split(), certain}) }
func (f *function) leaveLoop()            { f.loops = f.loops[:len(f.loops)-1] }

// define names a value, or the latest value of a variable, as of the present place.
func (f *function) define(v *kernel.Value, name string) {
	if f.names[v.ID] = name; f.depth != nil {
		f.depth[v.ID] = len(f.loops)
	}
}

// depthOf returns the number of loops that a value changes in. For a position, those are the loops of its terms.
func (f *function) depthOf(v *kernel.Value) int {
	switch {
	case f.depth == nil:
		return len(f.loops)
	case !f.live[v.ID]:
		return max(f.depthOf(v.Args[0]), f.depthOf(v.Args[1]))
	}
	return f.depth[v.ID]
}

// outside runs write within only the first so many of the open loops.
func (f *function) outside(depth int, write func()) {
	if depth >= len(f.loops) {
		write()
	} else {
		f.body.at(f.loops[depth].preheader, write)
	}
}

// hoist defines a value by write, outside as many loops as it can be.
func (f *function) hoist(v *kernel.Value, write func(*kernel.Value) string) {
	depth := 0
	for _, arg := range v.Args {
		depth = max(depth, f.depthOf(arg))
	}
	mayTrap := v.Op == kernel.Load || (v.Op == kernel.Div || v.Op == kernel.Rem) && v.Type.Elem.Is(dtype.Integer) && v.Args[1].Op != kernel.Const
	switch inner := len(f.loops) - 1; {
	case f.depth == nil, v.Op == kernel.Load && !isConstant(v.Memory):
		depth = len(f.loops)
	case mayTrap && inner >= 0 && f.loops[inner].certain == len(f.pointers):
		depth = max(depth, inner)
	case mayTrap:
		depth = len(f.loops)
	}
	if f.outside(depth, func() { f.names[v.ID] = write(v) }); f.depth != nil {
		f.depth[v.ID] = depth
	}
}

func isConstant(m *kernel.Memory) bool { return m.ReadOnly || m.Table != nil }

// abreast passes some of AVX's registers through one empty instruction, so that no use of one can come before the others are computed.
// Other machines have registers to spare, or are not scheduled. A value that has been hoisted is left alone.
func (f *function) abreast(values []*kernel.Value) {
	var types, results, ties, operands []string
	for i, v := range values {
		if f.cpu.Arch != "amd64" || !f.live[v.ID] || f.depthOf(v) < len(f.loops) || v.Type.Lanes*v.Type.Elem.Size() != 32 {
			return
		}
		types, results, ties, operands = append(types, typeName(v.Type)), append(results, "=x"), append(ties, strconv.Itoa(i)), append(operands, f.typed(v))
	}
	all := "{" + strings.Join(types, ", ") + "}"
	tied := f.let(`call %s asm "", "%s"(%s)`, all, strings.Join(append(results, ties...), ","), strings.Join(operands, ", "))
	for i, v := range values {
		f.names[v.ID] = f.let("extractvalue %s %s, %d", all, tied, i)
	}
}
