package onnx

import (
	"math"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/frontend/compose"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

func expertOperators() []operator {
	return []operator{
		{"MoE", 1, mixtureOfExperts},
		{"QMoE", 1, quantizedMixtureOfExperts},
	}
}

// An expertLayer applies one expert's linear layer to F32 rows.
type expertLayer func(x *tensor, expert dim.Expr) *tensor

// A mixture sends each token through the few experts that its router scores highest, and adds up their results.
type mixture struct {
	up, down expertLayer
	linear   expertLayer // or nil: a second layer beside up, whose result scales the activation
	// shares turns the chosen experts, (token, k), into the weights of their results.
	shares func(chosen *tensor) *tensor
}

// mix loops over the experts that some token has chosen, and gives each only its own tokens. So a step of decoding
// reads the weights of k experts, however many there are.
func (n *node) mix(m mixture) *tensor {
	n.refuseFlags("use_sparse_mixer")
	input := n.atLeast(0, 2)
	x := n.mergeAxes(n.Widen(input), 0, input.Rank()-2)
	tokens, experts, k := x.Shape[0], n.ranked(1, 2).Shape[1], dim.Const(n.count("k", 1))
	logits := n.Conform(n.Widen(n.in(1)), dim.Shape{tokens, experts})
	// Of equal scores, ONNX Runtime's CPU kernels choose the last.
	chosen := n.Sub(n.Size(dtype.I64, experts.Plus(-1)), compose.TopK(n.Builder, n.Reverse(logits, 1), 1, k, true))
	shares, activate := n.flatten(m.shares(chosen)), n.expertActivation(m.linear != nil)
	chosen = n.flatten(chosen)
	used := n.positions(n.Reduce(hlo.Or, n.eq(n.Unsqueeze(n.arange(dtype.I64, experts), 1), chosen), 1))

	last := n.repeat(loop{trips: n.Size(dtype.I64, used.Shape[0]), carried: valuesOf(n.zeros(x.DType, x.Shape)), body: func(i *tensor, carried []value) step {
		expert := n.Read(n.row(used, i), dim.Zero, experts.Plus(-1))[0]
		routes := n.positions(n.eq(chosen, n.Size(dtype.I64, expert)))
		token := n.Div(routes, n.Size(dtype.I64, k))
		rows := n.pick(x, 0, token)
		var linear *tensor
		if m.linear != nil {
			linear = m.linear(rows, expert)
		}
		y := n.Conform(m.down(activate(m.up(rows, expert), linear), expert), rows.Shape)
		// A token chooses an expert only once, so no two updates meet.
		y = n.Add(n.pick(carried[0].tensor, 0, token), n.mul(y, n.Unsqueeze(n.pick(shares, 0, routes), 1)))
		return step{carried: valuesOf(n.Scatter(carried[0].tensor, y, hlo.Along(2, 0), nil, n.Unsqueeze(token, 1)))}
	}})
	return n.Convert(n.Reshape(last.carried[0].tensor, input.Shape), input.DType)
}

// expertActivation returns the function between an expert's layers. Its second argument is nil unless the experts
// have a separate linear layer.
func (n *node) expertActivation(separate bool) func(x, linear *tensor) *tensor {
	kind, fusion := n.choice("activation_type", "relu", "gelu", "silu", "swiglu", "identity"), n.int("swiglu_fusion", 0)
	alpha, beta, limit := n.float("activation_alpha", 1), n.float("activation_beta", 0), n.float("swiglu_limit", float32(math.Inf(1)))
	if fusion < 0 || fusion > 2 || kind == "swiglu" && separate && fusion != 0 {
		n.Failf("swiglu_fusion must be 0, 1 or 2, and 0 if there is a third layer, not %d", fusion)
	}
	return func(x, linear *tensor) *tensor {
		switch kind {
		case "relu":
			x = n.relu(x)
		case "gelu":
			x = n.tanhGelu(x)
		case "silu":
			x = n.swish(x, 1)
		case "swiglu":
			if fusion == 2 {
				x, linear = n.part(x, 1, 0, 2), n.part(x, 1, 1, 2)
			} else if !separate { // Models from before the attribute are interleaved too.
				pairs := n.splitAxis(x, 1, x.Shape[1].Div(dim.Const(2)), dim.Const(2))
				x, linear = n.at(pairs, 2, 0), n.at(pairs, 2, 1)
			}
			x = n.swish(n.min(x, n.like(x, limit)), alpha)
			linear = n.plus(n.clamp(linear, n.like(x, -limit), n.like(x, limit)), beta)
		}
		if linear == nil {
			return x
		}
		return n.Mul(x, linear)
	}
}

// perExpert returns an input that has a first axis of experts, or nil if it is omitted.
func (n *node) perExpert(i int) *tensor {
	if !n.has(i) {
		return nil
	}
	x := n.atLeast(i, 2)
	return n.Conform(x, x.Shape.With(0, n.ranked(1, 2).Shape[1]))
}

// ofExpert returns one expert's part of a tensor. As a Slice it is a view, so constant weights are still packed for their product.
func (n *node) ofExpert(x *tensor, expert dim.Expr) *tensor {
	return n.Reshape(n.SliceAxis(x, 0, expert, dim.One), x.Shape[1:])
}

// matrices gives weights the shape (expert, output, input). Older models declare the last two the other way round,
// over the same elements.
func (n *node) matrices(weights *tensor, inputs dim.Expr) *tensor {
	n.Require(dim.Less(dim.Zero, inputs), "the experts have no features")
	return n.reshape(weights, weights.Shape[0], weights.Shape[1:].Count().Div(inputs), inputs)
}

// expertProduct multiplies rows by one expert's matrix, and adds its row of the biases, which may be nil.
func (n *node) expertProduct(x, matrix, biases *tensor, expert dim.Expr) *tensor {
	y := n.Dot(x.DType, 2, x, []int{0, 2}, n.Convert(matrix, x.DType), []int{1, 2})
	if biases == nil {
		return y
	}
	return n.biased(y, n.ofExpert(biases, expert))
}

// normalized scales each row to a sum of 1 if the node asks for that.
func (n *node) normalized(shares *tensor) *tensor {
	if !n.flag("normalize_routing_weights") {
		return shares
	}
	sum := n.Reduced(hlo.Add, shares, 1)
	return n.where(n.eq(sum, n.like(sum, 0)), shares, n.Div(shares, sum))
}

func mixtureOfExperts(n *node) *tensor {
	layer := func(i int) expertLayer {
		n.in(i)
		weights, biases := n.perExpert(i), n.perExpert(i+1)
		return func(x *tensor, expert dim.Expr) *tensor {
			return n.expertProduct(x, n.ofExpert(n.matrices(weights, x.Shape[1]), expert), biases, expert)
		}
	}
	m := mixture{up: layer(2), down: layer(4), shares: func(chosen *tensor) *tensor {
		return n.normalized(n.TakeAlong(n.Softmax(n.Widen(n.in(1)), 1), 1, chosen))
	}}
	if n.has(6) {
		m.linear = layer(6)
	}
	return n.mix(m)
}

func quantizedMixtureOfExperts(n *node) *tensor {
	n.choice("quant_type", "int")
	n.refusePrepacked("weights_prepacked")
	m := mixture{up: n.quantizedLayer(2, 11), down: n.quantizedLayer(5, 12), shares: func(chosen *tensor) *tensor {
		if n.has(14) {
			return n.normalized(n.TakeAlong(n.Conform(n.Widen(n.in(14)), n.in(1).Shape), 1, chosen))
		}
		// ONNX Runtime's CPU kernel takes the softmax of the chosen scores alone, so these are normalised either way.
		return n.normalized(n.Softmax(n.TakeAlong(n.Widen(n.in(1)), 1, chosen), 1))
	}}
	if n.has(8) {
		m.linear = n.quantizedLayer(8, 13)
	}
	return n.mix(m)
}

// quantizedLayer reads the weights, scales and biases from input i on, and the zero points from another. The scales
// are for each row of a matrix, or for each block of a row.
func (n *node) quantizedLayer(i, zeroPoints int) expertLayer {
	n.in(i)
	n.in(i + 1)
	bits, block := n.count("expert_weight_bits", 4), n.int("block_size", 0)
	weights, scales, biases := n.smallIntegers(n.perExpert(i), bits), n.perExpert(i+1), n.perExpert(i+2)
	zeros, inIntegers := n.perExpert(zeroPoints), n.int("accuracy_level", 0) == accuracyOfInt8
	if zeros != nil {
		last := zeros.Rank() - 1
		zeros = n.Conform(n.SliceAxis(n.smallIntegers(zeros, bits), last, dim.Zero, scales.Shape[min(last, scales.Rank()-1)]), scales.Shape)
	}
	return func(x *tensor, expert dim.Expr) *tensor {
		matrix := n.ofExpert(n.matrices(weights, x.Shape[1]), expert)
		spread := func(parameters *tensor) *tensor {
			row := n.ofExpert(parameters, expert)
			if block == 0 || row.Rank() == 1 {
				return n.spread(row, matrix, 0)
			}
			return n.overBlocks(row, matrix.Shape, 1, n.count("block_size", 0))
		}
		zero := n.index(1 << (bits - 1))
		if zeros != nil {
			zero = spread(zeros)
		}
		if inIntegers {
			defer func(narrow dtype.Type) { n.Narrow = narrow }(n.Narrow)
			n.Narrow = dtype.I8
		}
		return n.expertProduct(x, n.dequantize(matrix, spread(scales), zero), biases, expert)
	}
}
