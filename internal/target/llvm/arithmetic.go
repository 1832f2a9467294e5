package llvm

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// A spelling is an instruction for floats, signed integers and unsigned integers.
type spelling struct{ float, signed, unsigned string }

func (s spelling) of(t dtype.Type) string {
	switch {
	case t.Is(dtype.Float):
		return s.float
	case t.Is(dtype.Signed):
		return s.signed
	}
	return s.unsigned
}

var binaries = map[kernel.Op]spelling{
	kernel.Add: {"fadd", "add", "add"},
	kernel.Sub: {"fsub", "sub", "sub"},
	kernel.Mul: {"fmul", "mul", "mul"},
	kernel.Div: {"fdiv", "sdiv", "udiv"},
	kernel.Rem: {"", "srem", "urem"},
	kernel.And: {"", "and", "and"},
	kernel.Or:  {"", "or", "or"},
	kernel.Xor: {"", "xor", "xor"},
	kernel.Shl: {"", "shl", "shl"},
	kernel.Shr: {"", "ashr", "lshr"},
	kernel.Eq:  {"fcmp oeq", "icmp eq", "icmp eq"},
	kernel.Ne:  {"fcmp une", "icmp ne", "icmp ne"},
	kernel.Lt:  {"fcmp olt", "icmp slt", "icmp ult"},
	kernel.Le:  {"fcmp ole", "icmp sle", "icmp ule"},
}

var intrinsics = map[kernel.Op]string{
	kernel.Abs: "fabs", kernel.Sqrt: "sqrt", kernel.Floor: "floor", kernel.Ceil: "ceil", kernel.RoundEven: "roundeven",
	kernel.Popcount: "ctpop", kernel.LeadingZeros: "ctlz", kernel.TrailingZeros: "cttz",
	kernel.MulAdd: "fma", kernel.LooseMulAdd: "fma",
}

// arithmetic writes an op that has a result and no effect, and returns the result.
func (f *function) arithmetic(v *kernel.Value) string {
	t := typeName(v.Type)
	if (v.Op == kernel.Div || v.Op == kernel.Rem) && v.Type.Elem.Is(dtype.Integer) && v.Type.Lanes > 1 && v.Args[1].Op != kernel.Const {
		return f.divideLanes(v)
	}
	if s, ok := binaries[v.Op]; ok {
		return f.binary(s, v.Args[0], v.Args[1])
	}
	if name, ok := intrinsics[v.Op]; ok {
		var args [][2]string
		for _, arg := range v.Args {
			args = append(args, f.operand(arg))
		}
		if v.Op == kernel.LeadingZeros || v.Op == kernel.TrailingZeros {
			args = append(args, [2]string{"i1", "false"}) // defined for zero
		}
		return f.call(t, name+"."+suffix(v.Type), args...)
	}
	switch v.Op {
	case kernel.Const:
		return constant(v.Type, v.Imm)
	case kernel.Size:
		// Go aligns an int64 to four bytes on 32-bit ARM.
		return f.let("load i64, ptr %s, align 4", f.let("getelementptr i64, ptr %%sizes, i64 %d", v.Imm))
	case kernel.Part:
		return "%part"
	case kernel.Parts:
		return "%parts"
	case kernel.LaneIDs:
		return lanewise(v.Type, func(lane int) uint64 { return uint64(lane) })
	case kernel.Neg:
		if v.Type.Elem.Is(dtype.Float) {
			return f.let("fneg %s", f.typed(v.Args[0]))
		}
		return f.let("sub %s zeroinitializer, %s", t, f.name(v.Args[0]))
	case kernel.Min:
		return f.extreme(f.binary(binaries[kernel.Lt], v.Args[0], v.Args[1]), v)
	case kernel.Max:
		return f.extreme(f.binary(binaries[kernel.Lt], v.Args[1], v.Args[0]), v)
	case kernel.Select:
		return f.choose(f.name(v.Args[0]), v)
	case kernel.Convert:
		return f.convert(v.Args[0], v.Type)
	case kernel.Dot:
		return dots[v.Symbol](f, v.Args[0], v.Args[1], v.Args[2])
	case kernel.Assemble:
		return f.assemble(v)
	case kernel.Bitcast, kernel.Join, kernel.MaskBits:
		return f.let("bitcast %s to %s", f.typed(v.Args[0]), t)
	case kernel.FromHalf:
		half := typeName(v.Type.Of(dtype.F16))
		return f.let("fpext %s %s to %s", half, f.let("bitcast %s to %s", f.typed(v.Args[0]), half), t)
	case kernel.ToHalf:
		half := typeName(v.Type.Of(dtype.F16))
		return f.let("bitcast %s %s to %s", half, f.let("fptrunc %s to %s", f.typed(v.Args[0]), half), t)
	case kernel.Splat:
		first := f.let("insertelement %s poison, %s, i32 0", t, f.typed(v.Args[0]))
		return f.let("shufflevector %s %s, %[1]s poison, <%[3]d x i32> zeroinitializer", t, first, v.Type.Lanes)
	case kernel.Shuffle:
		block, odd := int(v.Imm/2), int(v.Imm%2)
		return f.pickLanes(v, func(lane int) int { return lane&^block + odd*block + lane/block%2*v.Type.Lanes })
	case kernel.Zip:
		span := 16 / v.Type.Elem.Size()
		return f.pickLanes(v, func(lane int) int { return lane/span*span + (int(v.Imm)*span+lane%span)/2 + lane%2*v.Type.Lanes })
	case kernel.Permute:
		return f.permute(v.Args[0], v.Args[1])
	case kernel.Extract:
		if v.Type.Lanes == 1 {
			return f.let("extractelement %s, i32 %d", f.typed(v.Args[0]), v.Imm)
		}
		picks := v.Type.Of(dtype.I32)
		return f.let("shufflevector %s, %s poison, %s %s", f.typed(v.Args[0]), typeName(v.Args[0].Type),
			typeName(picks), lanewise(picks, func(lane int) uint64 { return v.Imm + uint64(lane) }))
	}
	panic(fmt.Sprintf("llvm: no translation of %v", v.Op))
}

// pickLanes takes each lane of v from one of its two arguments, whose lanes are numbered through both.
func (f *function) pickLanes(v *kernel.Value, pick func(lane int) int) string {
	picks := v.Type.Of(dtype.I32)
	return f.let("shufflevector %s, %s, %s %s", f.typed(v.Args[0]), f.typed(v.Args[1]), typeName(picks),
		lanewise(picks, func(lane int) uint64 { return uint64(pick(lane)) }))
}

// assemble makes a vector of scalars. Those that are lanes of another vector are taken from that all at once, by shuffles.
func (f *function) assemble(v *kernel.Value) string {
	t, picks, vector := typeName(v.Type), v.Type.Of(dtype.I32), "poison"
	source := func(lane *kernel.Value) *kernel.Value {
		if lane.Op == kernel.Extract && f.kernel.Threads == 0 {
			return lane.Args[0]
		}
		return nil
	}
	shuffle := func(x, y string, pick func(lane int) uint64) string {
		return f.let("shufflevector %s, %s, %s %s", x, y, typeName(picks), lanewise(picks, pick))
	}
	for i, lane := range v.Args {
		switch from := source(lane); {
		case from == nil:
			vector = f.let("insertelement %s %s, %s, i32 %d", t, vector, f.typed(lane), i)
		case slices.IndexFunc(v.Args, func(x *kernel.Value) bool { return source(x) == from }) == i:
			spread := shuffle(f.typed(from), typeName(from.Type)+" poison", func(lane int) uint64 {
				return map[bool]uint64{true: v.Args[lane].Imm}[source(v.Args[lane]) == from]
			})
			vector = shuffle(t+" "+vector, t+" "+spread, func(lane int) uint64 {
				return uint64(lane + map[bool]int{true: v.Type.Lanes}[source(v.Args[lane]) == from])
			})
		}
	}
	return vector
}

// permute is tbl or pshufb. The latter looks within each 16 bytes of its vector, so the table is repeated.
func (f *function) permute(table, x *kernel.Value) string {
	t, picks := typeName(x.Type), x.Type.Of(dtype.I32)
	name := map[int]string{16: "x86.ssse3.pshuf.b.128", 32: "x86.avx2.pshuf.b", 64: "x86.avx512.pshuf.b.512"}[x.Type.Lanes]
	if f.cpu.Arch == "arm64" {
		name = "aarch64.neon.tbl1.v16i8"
	}
	repeated := f.let("shufflevector %s, %s poison, %s %s", f.typed(table), typeName(table.Type),
		typeName(picks), lanewise(picks, func(lane int) uint64 { return uint64(lane % 16) }))
	return f.call(t, name, [2]string{t, repeated}, f.operand(x))
}

// divideLanes divides integers one lane at a time, as the chip would anyway. LLVM 19 takes a division by a select of
// vectors to be undefined if any lane of a constant side is zero, even a lane that is never selected.
func (f *function) divideLanes(v *kernel.Value) string {
	t, element, result := typeName(v.Type), typeName(kernel.Type{Elem: v.Type.Elem, Lanes: 1}), "poison"
	for lane := range v.Type.Lanes {
		x, y := f.let("extractelement %s, i32 %d", f.typed(v.Args[0]), lane), f.let("extractelement %s, i32 %d", f.typed(v.Args[1]), lane)
		quotient := f.let("%s %s %s, %s", binaries[v.Op].of(v.Type.Elem), element, x, y)
		result = f.let("insertelement %s %s, %s %s, i32 %d", t, result, element, quotient, lane)
	}
	return result
}

func (f *function) binary(s spelling, x, y *kernel.Value) string {
	return f.let("%s %s, %s", s.of(x.Type.Elem), f.typed(x), f.name(y))
}

// choose selects between v's last two arguments.
func (f *function) choose(condition string, v *kernel.Value) string {
	sides := v.Args[len(v.Args)-2:]
	return f.let("select %s %s, %s, %s", typeName(v.Type.Of(dtype.Bool)), condition, f.typed(sides[0]), f.typed(sides[1]))
}

// extreme is choose for Min and Max. On arm64, LLVM 19 makes one against a constant an fminnm or an fmaxnm, which
// lets a signalling NaN through.
func (f *function) extreme(condition string, v *kernel.Value) string {
	x, y := v.Args[0], v.Args[1]
	if f.cpu.Arch != "arm64" || !v.Type.Elem.Is(dtype.Float) || y.Op != kernel.Const {
		return f.choose(condition, v)
	}
	isNaN := f.let("fcmp uno %s, %s", f.typed(x), f.name(x))
	return f.let("select %s %s, %s, %s %s", typeName(x.Type.Of(dtype.Bool)), isNaN, f.typed(y), typeName(v.Type), f.choose(condition, v))
}

// convertLanes converts integers to floats one lane at a time. On arm64, LLVM 19 takes a vector of 64-bit integers to
// F32 by way of F64, which rounds twice.
func (f *function) convertLanes(instruction string, x *kernel.Value, t kernel.Type) string {
	result := "poison"
	for lane := range t.Lanes {
		converted := f.let("%s i64 %s to float", instruction, f.let("extractelement %s, i32 %d", f.typed(x), lane))
		result = f.let("insertelement %s %s, float %s, i32 %d", typeName(t), result, converted, lane)
	}
	return result
}

func (f *function) convert(x *kernel.Value, t kernel.Type) string {
	cast := func(instruction string) string { return f.let("%s %s to %s", instruction, f.typed(x), typeName(t)) }
	switch from, to := x.Type.Elem, t.Elem; {
	case from.Is(dtype.Float) && !to.Is(dtype.Float):
		return f.let("freeze %s %s", typeName(t), cast(spelling{"", "fptosi", "fptoui"}.of(to)))
	case f.cpu.Arch == "arm64" && to == dtype.F32 && from.Is(dtype.Integer) && from.Bits() == 64 && t.Lanes > 1:
		return f.convertLanes(spelling{"", "sitofp", "uitofp"}.of(from), x, t)
	case to.Is(dtype.Float) && !from.Is(dtype.Float):
		return cast(spelling{"", "sitofp", "uitofp"}.of(from))
	case from == dtype.Bool || to.Bits() > from.Bits():
		return cast(spelling{"fpext", "sext", "zext"}.of(from))
	case to.Bits() < from.Bits():
		return cast(spelling{"fptrunc", "trunc", "trunc"}.of(from))
	}
	return f.name(x)
}
