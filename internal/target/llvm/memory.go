package llvm

import (
	"fmt"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// An element is a position in some memory.
type element struct {
	memory   *kernel.Memory
	position *kernel.Value
}

// A pointer is the name of an element's address, and the number of loops that it changes in.
type pointer struct {
	name  string
	depth int
}

// address returns the pointer, or the vector of pointers, that an access names.
func (f *function) address(v *kernel.Value) string { return f.offset(v.Memory, v.Args[0]).name }

// offset adds each term of a position to the pointer by itself, in the order of the sum, so that the first of them are hoisted out
// of loops. LLVM would reassociate one large sum, and compute it again in the innermost.
func (f *function) offset(m *kernel.Memory, position *kernel.Value) pointer {
	at := element{m, position}
	for _, known := range f.pointers {
		if p, ok := known[at]; ok {
			return p
		}
	}
	p := pointer{name: f.base(m)}
	if isSumOfTerms(position) {
		p, position = f.offset(m, position.Args[0]), position.Args[1]
	}
	p.depth = max(p.depth, f.depthOf(position))
	f.outside(p.depth, func() { p.name = f.let("getelementptr %s, ptr %s, %s", elementType(m), p.name, f.typed(position)) })
	f.pointers[len(f.pointers)-1][at] = p
	return p
}

func isSumOfTerms(position *kernel.Value) bool {
	return position.Op == kernel.Add && position.Type.Lanes == 1
}

// mask returns an access's mask, which is the argument at i if there is one.
func (f *function) mask(v *kernel.Value, i, lanes int) [2]string {
	if i < len(v.Args) {
		return f.operand(v.Args[i])
	}
	t := kernel.Type{Elem: dtype.Bool, Lanes: lanes}
	return [2]string{typeName(t), constant(t, 1)}
}

func (f *function) load(v *kernel.Value) string {
	stored := memoryType(v.Type)
	t, lanes, address := typeName(stored), v.Type.Lanes, f.address(v)
	zero := [2]string{t, "zeroinitializer"}
	var x string
	switch {
	case v.Args[0].Type.Lanes > 1:
		x = f.call(t, fmt.Sprintf("masked.gather.%s.v%dp0", suffix(stored), lanes),
			[2]string{vectorOf("ptr", lanes), address}, i32("1"), f.mask(v, 1, lanes), zero)
	case len(v.Args) == 1 && v.Imm != 0:
		x = f.let("load volatile %s, ptr %s, align 1", t, address)
	case len(v.Args) == 1:
		x = f.let("load %s, ptr %s, align 1", t, address)
	case lanes == 1 || v.Args[1].Op == kernel.Splat || v.Args[1].Op == kernel.Const:
		// One condition for all lanes only chooses the address.
		condition := f.name(v.Args[1])
		if mask := v.Args[1]; mask.Op == kernel.Splat {
			condition = f.name(mask.Args[0])
		} else if mask.Op == kernel.Const {
			condition = constant(kernel.Type{Elem: dtype.Bool, Lanes: 1}, mask.Imm)
		}
		x = f.let("load %s, ptr %s, align 1", t, f.let("select i1 %s, ptr %s, ptr @zeros", condition, address))
	default:
		x = f.call(t, "masked.load."+suffix(stored)+".p0", [2]string{"ptr", address}, i32("1"), f.mask(v, 1, lanes), zero)
	}
	if stored != v.Type {
		return f.let("icmp ne %s %s, zeroinitializer", t, x)
	}
	return x
}

func (f *function) store(v *kernel.Value) {
	x, stored := v.Args[1], memoryType(v.Args[1].Type)
	lanes, address, value := stored.Lanes, f.address(v), [2]string{typeName(stored), f.name(x)}
	if stored != x.Type {
		value[1] = f.convert(x, stored)
	}
	switch {
	case v.Args[0].Type.Lanes > 1:
		f.call("void", fmt.Sprintf("masked.scatter.%s.v%dp0", suffix(stored), lanes),
			value, [2]string{vectorOf("ptr", lanes), address}, i32("1"), f.mask(v, 2, lanes))
	case len(v.Args) == 2:
		f.do("store %s %s, ptr %s, align 1", value[0], value[1], address)
	case lanes == 1:
		f.when(v.Args[2], func() { f.do("store %s %s, ptr %s, align 1", value[0], value[1], address) })
	default:
		f.call("void", "masked.store."+suffix(stored)+".p0", value, [2]string{"ptr", address}, i32("1"), f.mask(v, 2, lanes))
	}
}

// when writes instructions that run only where a scalar condition holds, and returns the blocks that flow can then
// have come from.
func (f *function) when(condition *kernel.Value, instructions func()) (taken, skipped string) {
	taken, skipped = f.fresh("masked"), f.label
	f.do("br %s, label %%%s, label %%%[2]s.end", f.typed(condition), taken)
	f.start(taken)
	instructions()
	f.do("br label %%%s.end", taken)
	f.start(taken + ".end")
	return taken, skipped
}
