package llvm

import (
	"fmt"
	"strings"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// Emulated names a dot instruction of one row that any CPU can run, with any types and lanes. Tests put it in place of the
// instructions that their machine lacks.
const Emulated = "emulated"

// dots has the translation of each dot instruction in package machine's table.
var dots = map[string]func(f *function, x, y, sum *kernel.Value) string{
	"vpdpbusd": onWords("x86.avx512.vpdpbusd"),
	"vpdpwssd": onWords("x86.avx512.vpdpwssd"),
	"pmaddwd": func(f *function, x, y, sum *kernel.Value) string {
		return f.addPairs(f.operand(x), f.operand(y), sum)
	},
	"vpmaddubsw": func(f *function, x, y, sum *kernel.Value) string {
		words := kernel.Type{Elem: dtype.I16, Lanes: x.Type.Lanes / 2}
		name := map[int]string{16: "x86.avx2.pmadd.ub.sw", 32: "x86.avx512.pmaddubs.w.512"}[words.Lanes]
		pairs := f.call(typeName(words), name, f.operand(x), f.operand(y))
		if sum.Type == words {
			return f.let("freeze %s %s", typeName(words), f.let("add %s, %s", f.typed(sum), pairs))
		}
		return f.addPairs([2]string{typeName(words), pairs}, [2]string{typeName(words), constant(words, 1)}, sum)
	},
	"sdot": func(f *function, x, y, sum *kernel.Value) string {
		// Only the last operand can be a lane of a register.
		return f.call(typeName(sum.Type), "aarch64.neon.sdot.v4i32.v16i8", f.operand(sum), f.operand(y), f.operand(x))
	},
	"vdpbf16ps": onBF16("x86.avx512bf16.dpbf16ps.512"),
	"bfdot":     onBF16("aarch64.neon.bfdot.v4f32.v8bf16"),
	"bfmmla":    onBF16("aarch64.neon.bfmmla"),
	"smmla": func(f *function, x, y, sum *kernel.Value) string {
		return f.call(typeName(sum.Type), "aarch64.neon.smmla.v4i32.v16i8", f.operand(sum), f.operand(x), f.operand(y))
	},
	"smull": func(f *function, x, y, sum *kernel.Value) string {
		pairs := [2]string{vectorOf("i16", 2*sum.Type.Lanes), f.addNeighbourWords(2*sum.Type.Lanes, f.widenedProducts(x, y, dtype.I16))}
		name := map[string]string{"arm64": "aarch64.neon.saddlp.v4i32.v8i16", "arm": "arm.neon.vpaddls.v4i32.v8i16"}[f.cpu.Arch]
		return f.let("add %s, %s", f.typed(sum), f.call(typeName(sum.Type), name, pairs))
	},
	"smlal":  (*function).plainDot, // which LLVM recognises
	Emulated: (*function).plainDot,
}

// onWords translates an x86 intrinsic that takes the sums and then both factors as lanes of 32 bits, and whose name ends with
// the width of its vectors.
func onWords(intrinsic string) func(f *function, x, y, sum *kernel.Value) string {
	return func(f *function, x, y, sum *kernel.Value) string {
		t := typeName(sum.Type.Of(dtype.I32))
		words := func(v *kernel.Value) [2]string { return [2]string{t, f.let("bitcast %s to %s", f.typed(v), t)} }
		return f.call(typeName(sum.Type), fmt.Sprint(intrinsic, ".", 32*sum.Type.Lanes), f.operand(sum), words(x), words(y))
	}
}

// onBF16 translates an intrinsic that takes the sums and then both factors.
func onBF16(intrinsic string) func(f *function, x, y, sum *kernel.Value) string {
	return func(f *function, x, y, sum *kernel.Value) string {
		t := vectorOf("bfloat", x.Type.Lanes)
		floats := func(v *kernel.Value) [2]string {
			bits := f.typed(v)
			if strings.HasPrefix(intrinsic, "x86") { // LLVM 16 crashes if it carries the type bfloat back into loads and shuffles.
				bits = typeName(v.Type) + " " + f.let("freeze %s", bits)
			}
			return [2]string{t, f.let("bitcast %s to %s", bits, t)}
		}
		return f.call(typeName(sum.Type), intrinsic, f.operand(sum), floats(x), floats(y))
	}
}

// addPairs is pmaddwd and an addition. The freeze keeps LLVM from reassociating the sums of successive steps, which would
// take more registers than there are.
func (f *function) addPairs(x, y [2]string, sum *kernel.Value) string {
	t, name := typeName(sum.Type), map[int]string{4: "x86.sse2.pmadd.wd", 8: "x86.avx2.pmadd.wd", 16: "x86.avx512.pmaddw.d.512"}
	return f.let("freeze %s %s", t, f.let("add %s, %s", f.typed(sum), f.call(t, name[sum.Type.Lanes], x, y)))
}

func (f *function) plainDot(x, y, sum *kernel.Value) string {
	if sum.Type.Elem == dtype.F32 {
		return f.plainDotOfBF16(x, y, sum)
	}
	products := f.widenedProducts(x, y, sum.Type.Elem)
	for lanes := x.Type.Lanes / 2; lanes >= sum.Type.Lanes; lanes /= 2 {
		products = f.addNeighbours(typeName(kernel.Type{Elem: sum.Type.Elem, Lanes: 1}), lanes, products)
	}
	return f.let("add %s, %s", f.typed(sum), products)
}

// plainDotOfBF16 takes each pair of factors as one word, of which the second is already the top of an F32.
func (f *function) plainDotOfBF16(x, y, sum *kernel.Value) string {
	words, t, total := sum.Type.Of(dtype.I32), typeName(sum.Type), f.name(sum)
	for _, half := range [][2]string{{"and", constant(words, 0xffff0000)}, {"shl", constant(words, 16)}} {
		widened := func(v *kernel.Value) string {
			pairs := f.let("bitcast %s to %s", f.typed(v), typeName(words))
			return f.let("bitcast %s %s to %s", typeName(words), f.let("%s %s %s, %s", half[0], typeName(words), pairs, half[1]), t)
		}
		total = f.let("fadd %s %s, %s", t, total, f.let("fmul %s %s, %s", t, widened(x), widened(y)))
	}
	return total
}

func (f *function) widenedProducts(x, y *kernel.Value, elem dtype.Type) string {
	t := x.Type.Of(elem)
	return f.let("mul %s %s, %s", typeName(t), f.convert(x, t), f.convert(y, t))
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

// addNeighbourWords is addNeighbours for 16-bit lanes. On arm64 it names addp, for which LLVM 16 would select three instructions
// and run out of registers.
func (f *function) addNeighbourWords(lanes int, x string) string {
	if f.cpu.Arch != "arm64" {
		return f.addNeighbours("i16", lanes, x)
	}
	t, picks := vectorOf("i16", lanes), kernel.Type{Elem: dtype.I32, Lanes: lanes}
	half := func(first int) [2]string {
		return [2]string{t, f.let("shufflevector %s %s, %[1]s poison, %[3]s %s", vectorOf("i16", 2*lanes), x,
			typeName(picks), lanewise(picks, func(lane int) uint64 { return uint64(first + lane) }))}
	}
	return f.call(t, "aarch64.neon.addp.v8i16", half(0), half(lanes))
}
