package stablehlo

import (
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/frontend/compose"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

func randomRules() table {
	return table{
		"rng":               single(3, rng),
		"rng_bit_generator": several(1, func(n *node) []*hlo.Value { return n.randomBits(n.fixedShape(1)) }),
		"@stablehlo.dynamic_rng_bit_generator": several(2, func(n *node) []*hlo.Value {
			shape := n.sizes(n.args[1])
			n.RequireShape(shape)
			return n.randomBits(shape)
		}),
	}
}

// rng draws fresh numbers on each call.
func rng(n *node) *hlo.Value {
	a, b, t, shape := n.term(n.args[0]), n.term(n.args[1]), n.args[0].DType, n.shape(n.args[2])
	switch distribution := n.attrs().choice("rng_distribution", "UNIFORM", "NORMAL"); {
	case distribution == "NORMAL":
		return n.term(compose.Normal(n.Builder, n.Entropy(), t, shape)).times(b).plus(a).Value
	case t.Is(dtype.Inexact):
		x := n.term(compose.Uniform(n.Builder, n.Entropy(), t, shape)).times(b.minus(a)).plus(a)
		return x.below(b).choose(x, a).Value // rounding may reach b
	}
	bits, _ := compose.Threefry(n.Builder, n.Entropy(), n.Int(dtype.U64, 0), dtype.U64, shape)
	a, b = a.convert(dtype.U64), b.convert(dtype.U64)
	return n.term(bits).apply(hlo.Rem, b.minus(a)).plus(a).convert(t).Value
}

// randomBits returns the next state and random elements. A state is a key and then a counter. For Philox, the
// counter has two words; in a state of two, the key is also the counter's high word. All this is XLA's custom.
func (n *node) randomBits(shape dim.Shape) []*hlo.Value {
	state, t := n.args[0], n.result(1).DType
	algorithm := n.attrs().choice("rng_algorithm", "DEFAULT", "THREE_FRY", "PHILOX")
	length, _ := state.Shape.Count().Value()
	n.require(state.DType == dtype.U64 && state.Rank() == 1 && (length == 2 || length == 3), "the state must be 2 or 3 of ui64, not %v", state.Type)
	n.require(t.Is(dtype.Real), "cannot make elements of %v", t)
	words := each(hlo.Range(int(length)), func(i int) *hlo.Value { return n.element(state, 0, i) })
	var bits *hlo.Value
	if algorithm == "THREE_FRY" {
		bits, words[1] = compose.Threefry(n.Builder, words[0], words[1], n.word(t), shape)
	} else {
		var next [2]*hlo.Value
		bits, next = compose.Philox(n.Builder, words[0], [2]*hlo.Value{words[1], words[2%length]}, n.word(t), shape)
		copy(words[1:], next[:])
	}
	words = each(words, func(word *hlo.Value) *hlo.Value { return n.Reshape(word, dim.Static(1)) })
	return []*hlo.Value{n.Concat(0, words...), n.Bitcast(bits, t)}
}
