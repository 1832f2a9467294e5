package llvm

import (
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// The x86 instructions that multiply pairs of I16 and pairs of bytes, and those of VNNI, by their lanes of I32.
var (
	wordPairs = map[int]string{4: "x86.sse2.pmadd.wd", 8: "x86.avx2.pmadd.wd", 16: "x86.avx512.pmaddw.d.512"}
	bytePairs = map[int]string{8: "x86.avx2.pmadd.ub.sw", 16: "x86.avx512.pmaddubs.w.512"}
	vnni      = map[kernel.Op]map[int]string{
		kernel.PairMulAdd: {8: "x86.avx512.vpdpwssd.256", 16: "x86.avx512.vpdpwssd.512"},
		kernel.QuadMulAdd: {8: "x86.avx512.vpdpbusd.256", 16: "x86.avx512.vpdpbusd.512"},
	}
)

// The NEON instructions that add neighbouring I16 into I32.
var widePairSums = map[string]string{"arm64": "aarch64.neon.saddlp.v4i32.v8i16", "arm": "arm.neon.vpaddls.v4i32.v8i16"}

// split returns the lanes of x, which are I32, as more lanes of a narrower type.
func (f *function) split(x *kernel.Value, elem dtype.Type) [2]string {
	t := typeName(kernel.Type{Elem: elem, Lanes: x.Type.Lanes * 32 / elem.Bits()})
	return [2]string{t, f.let("bitcast %s to %s", f.typed(x), t)}
}

// addProducts ends a multiply-add. The freeze keeps the sums of successive steps from being reassociated.
func (f *function) addProducts(v *kernel.Value, products string) string {
	return f.let("freeze %s %s", typeName(v.Type), f.let("add %s, %s", f.typed(v.Args[2]), products))
}

func (f *function) groupMulAdd(v *kernel.Value) string {
	t, lanes := typeName(v.Type), v.Type.Lanes
	if f.cpu.Has("avx512vnni") && lanes == 16 || f.cpu.Has("avxvnni") && lanes == 8 {
		return f.call(t, vnni[v.Op][lanes], f.operand(v.Args[2]), f.operand(v.Args[0]), f.operand(v.Args[1]))
	}
	x, y := f.split(v.Args[0], dtype.I16), f.split(v.Args[1], dtype.I16)
	if v.Op == kernel.QuadMulAdd {
		x[1] = f.call(x[0], bytePairs[lanes], f.split(v.Args[0], dtype.I8), f.split(v.Args[1], dtype.I8))
		y[1] = constant(kernel.Type{Elem: dtype.I16, Lanes: 2 * lanes}, 1)
	}
	return f.addProducts(v, f.call(t, wordPairs[lanes], x, y))
}

func (f *function) signedQuadMulAdd(v *kernel.Value) string {
	t, lanes := typeName(v.Type), v.Type.Lanes
	x, y := f.split(v.Args[0], dtype.I8), f.split(v.Args[1], dtype.I8)
	if f.cpu.Has("dotprod") {
		// Only the last operand can be a lane of a register.
		return f.call(t, "aarch64.neon.sdot.v4i32.v16i8", f.operand(v.Args[2]), y, x)
	}
	// Two products fit in an I16, since the op rules out two weights of -128.
	words := vectorOf("i16", 4*lanes)
	products := f.let("mul %s %s, %s", words, f.let("sext %s %s to %s", x[0], x[1], words), f.let("sext %s %s to %s", y[0], y[1], words))
	pairs := [2]string{vectorOf("i16", 2*lanes), f.addNeighbours("i16", 2*lanes, products)}
	if f.cpu.Has("neon") {
		return f.let("add %s, %s", f.typed(v.Args[2]), f.call(t, widePairSums[f.cpu.Arch], pairs))
	}
	return f.addProducts(v, f.addNeighbours("i32", lanes, f.let("sext %s %s to %s", pairs[0], pairs[1], vectorOf("i32", 2*lanes))))
}

// addNeighbours returns so many sums, each of an even lane of x and the next.
func (f *function) addNeighbours(element string, lanes int, x string) string {
	picks := kernel.Type{Elem: dtype.I32, Lanes: lanes}
	half := func(first int) string {
		return f.let("shufflevector %s %s, %[1]s poison, %[3]s %s", vectorOf(element, 2*lanes), x,
			typeName(picks), lanewise(picks, func(lane int) uint64 { return uint64(first + 2*lane) }))
	}
	return f.let("add %s %s, %s", vectorOf(element, lanes), half(0), half(1))
}
