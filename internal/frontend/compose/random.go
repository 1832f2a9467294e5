package compose

import (
	"math"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// The generators are those of Salmon et al., "Parallel random numbers: as easy as 1, 2, 3". Their words are
// laid out in a tensor as XLA lays them out, so that a JAX program draws the same numbers here.

// Threefry returns random unsigned integers of type t from Threefry-2x32-20, and the counter to go on from.
// The key and the counter are U64 scalars.
func Threefry(b *hlo.Builder, key, counter *hlo.Value, t dtype.Type, shape dim.Shape) (bits, next *hlo.Value) {
	g := generator{b}
	draw := func(shape dim.Shape) (lo, hi *hlo.Value) {
		next = b.Add(counter, b.Size(dtype.U64, shape.Count()))
		return g.threefry(key, b.Add(g.positions(shape), counter))
	}
	if t.Bits() == 64 {
		bits = g.join(draw(shape))
		return bits, next
	}
	// Each counter gives two words, which are neighbours along one axis.
	whole := shape
	if len(whole) == 0 {
		whole = dim.Static(1)
	}
	axis := pairedAxis(whole)
	lo, hi := draw(whole.With(axis, whole[axis].CeilDiv(dim.Const(2))))
	return b.Convert(b.Reshape(g.interleave(axis, whole[axis], lo, hi), shape), t), next
}

// pairedAxis returns the first axis known to be even, or else the longest.
func pairedAxis(shape dim.Shape) int {
	longest := 0
	for axis, size := range shape {
		if size.Mod(dim.Const(2)) == dim.Zero {
			return axis
		}
		if dim.Less(shape[longest], size) == dim.One {
			longest = axis
		}
	}
	return longest
}

// Philox returns random unsigned integers of type t from Philox-4x32-10, and the counter to go on from.
// The key is a U64 scalar, and the counter is two of them, the low one first.
func Philox(b *hlo.Builder, key *hlo.Value, counter [2]*hlo.Value, t dtype.Type, shape dim.Shape) (bits *hlo.Value, next [2]*hlo.Value) {
	g := generator{b}
	advance := func(steps *hlo.Value) [2]*hlo.Value {
		low := b.Add(steps, counter[0])
		return [2]*hlo.Value{low, b.Add(b.Convert(b.Map(hlo.Lt, low, counter[0]), dtype.U64), counter[1])}
	}
	blocks := shape.Count().CeilDiv(dim.Const(128 / max(t.Bits(), 32)))
	words := g.philox(key, advance(g.positions(dim.Shape{blocks})))
	if t.Bits() == 64 {
		words = []*hlo.Value{g.join(words[0], words[1]), g.join(words[2], words[3])}
	}
	return b.Convert(b.Reshape(g.interleave(0, shape.Count(), words...), shape), t), advance(b.Size(dtype.U64, blocks))
}

// Uniform returns floats of type t spread evenly from 0 up to, but not including, 1. The seed is a U64 scalar.
func Uniform(b *hlo.Builder, seed *hlo.Value, t dtype.Type, shape dim.Shape) *hlo.Value {
	return b.Convert(generator{b}.uniform(seed, 0, t, shape), t)
}

// Normal returns floats of type t with mean 0 and deviation 1, by Box and Muller's method. The seed is a U64 scalar.
func Normal(b *hlo.Builder, seed *hlo.Value, t dtype.Type, shape dim.Shape) *hlo.Value {
	g, wide := generator{b}, working(t)
	logarithm := b.Map(hlo.Log, b.Sub(b.Float(wide, 1), g.uniform(seed, 0, wide, shape)))
	radius := b.Map(hlo.Sqrt, b.Mul(logarithm, b.Float(wide, -2)))
	angle := b.Mul(g.uniform(seed, 1, wide, shape), b.Float(wide, 2*math.Pi))
	return b.Convert(b.Mul(radius, b.Map(hlo.Cos, angle)), t)
}

type generator struct{ *hlo.Builder }

// uniform returns, in t's working type, multiples of the spacing that t has just below 1, so that none rounds up to 1.
func (g generator) uniform(seed *hlo.Value, stream int64, t dtype.Type, shape dim.Shape) *hlo.Value {
	if !t.Is(dtype.Float) {
		g.Failf("random numbers must be floats, not %v", t)
	}
	bits, hi := g.threefry(seed, g.Add(g.positions(shape), g.Int(dtype.U64, stream<<56)))
	if t == dtype.F64 {
		bits = g.join(bits, hi)
	}
	kept, wide := t.Format().Mantissa+1, working(t)
	bits = g.Bitcast(g.shift(hlo.ShiftRightLogical, bits, bits.DType.Bits()-kept), dtype.Of(dtype.Signed, bits.DType.Bits()))
	return g.Mul(g.Convert(bits, wide), g.Float(wide, math.Ldexp(1, -kept)))
}

func (g generator) threefry(key, counter *hlo.Value) (x, y *hlo.Value) {
	k0, k1 := g.halves(key)
	keys := [3]*hlo.Value{k0, k1, g.xor(g.xor(k0, k1), g.Int(dtype.U32, 0x1BD11BDA))}
	x, y = g.halves(counter)
	x, y = g.Add(x, k0), g.Add(y, k1)
	rotations := [2][4]int{{13, 15, 26, 6}, {17, 29, 16, 24}}
	for group := range 5 {
		for _, r := range rotations[group%2] {
			x = g.Add(x, y)
			y = g.xor(x, g.Map(hlo.Or, g.shift(hlo.ShiftLeft, y, r), g.shift(hlo.ShiftRightLogical, y, 32-r)))
		}
		x, y = g.Add(x, keys[(group+1)%3]), g.Add(g.Add(y, keys[(group+2)%3]), g.Int(dtype.U32, int64(group+1)))
	}
	return x, y
}

func (g generator) philox(key *hlo.Value, counter [2]*hlo.Value) []*hlo.Value {
	multiply := func(x *hlo.Value, by int64) (lo, hi *hlo.Value) {
		return g.halves(g.Mul(g.Convert(x, dtype.U64), g.Int(dtype.U64, by)))
	}
	k0, k1 := g.halves(key)
	x0, x1 := g.halves(counter[0])
	x2, x3 := g.halves(counter[1])
	for range 10 {
		lo0, hi0 := multiply(x0, 0xD2511F53)
		lo2, hi2 := multiply(x2, 0xCD9E8D57)
		x0, x1, x2, x3 = g.xor(g.xor(hi2, x1), k0), lo2, g.xor(g.xor(hi0, x3), k1), lo0
		k0, k1 = g.Add(k0, g.Int(dtype.U32, 0x9E3779B9)), g.Add(k1, g.Int(dtype.U32, 0xBB67AE85))
	}
	return []*hlo.Value{x0, x1, x2, x3}
}

// positions numbers the elements of a shape in row-major order.
func (g generator) positions(shape dim.Shape) *hlo.Value {
	return g.Reshape(g.Iota(dtype.U64, dim.Shape{shape.Count()}, 0), shape)
}

// interleave takes count elements along an axis, from each of parts in turn.
func (g generator) interleave(axis int, count dim.Expr, parts ...*hlo.Value) *hlo.Value {
	shape := parts[0].Shape
	columns := make([]*hlo.Value, len(parts))
	for i, part := range parts {
		columns[i] = g.Reshape(part, slices.Concat(shape[:axis+1], dim.Static(1), shape[axis+1:]))
	}
	woven := g.Reshape(g.Concat(axis+1, columns...), shape.With(axis, shape[axis].Times(int64(len(parts)))))
	return g.SliceAxis(woven, axis, dim.Zero, count)
}

func (g generator) xor(x, y *hlo.Value) *hlo.Value { return g.Map(hlo.Xor, x, y) }

func (g generator) shift(op hlo.Op, x *hlo.Value, by int) *hlo.Value {
	return g.Map(op, x, g.Int(x.DType, int64(by)))
}

func (g generator) halves(x *hlo.Value) (lo, hi *hlo.Value) {
	return g.Convert(x, dtype.U32), g.Convert(g.shift(hlo.ShiftRightLogical, x, 32), dtype.U32)
}

func (g generator) join(lo, hi *hlo.Value) *hlo.Value {
	return g.Map(hlo.Or, g.Convert(lo, dtype.U64), g.shift(hlo.ShiftLeft, g.Convert(hi, dtype.U64), 32))
}
