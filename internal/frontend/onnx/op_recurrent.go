package onnx

import (
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

func recurrentOperators() []operator {
	return []operator{
		{"GRU", 1, inF32(cell{gates: 3, states: 1, activations: []string{"Sigmoid", "Tanh"}, step: gruStep}.build)},
		{"LSTM", 1, inF32(lstmCell().build)},
		{"RNN", 1, inF32(cell{gates: 1, states: 1, activations: []string{"Tanh"}, step: rnnStep}.build)},
	}
}

func lstmCell() cell {
	return cell{gates: 4, states: 2, activations: []string{"Sigmoid", "Tanh", "Tanh"}, step: lstmStep}
}

// A cell is a kind of recurrent layer.
type cell struct {
	gates, states int
	activations   []string // by default
	quantized     bool     // the weights are transposed bytes, whose scales and zero points are inputs 8 to 11
	// step returns the next states, each (batch, hidden), from one time's share of the projected input.
	step func(d direction, projected *tensor, states []*tensor) []*tensor
}

// A direction is one of the passes of a recurrent layer over its input.
type direction struct {
	*node
	which       int
	quantized   bool
	weights     *tensor // of the hidden state: (gates*hidden, hidden)
	lateBias    *tensor // of a GRU: what the reset gate scales, or nil
	activations []func(*tensor) *tensor
}

func (c cell) build(n *node) *tensor {
	x := n.ranked(0, 3)
	batchFirst := n.flag("layout")
	if batchFirst {
		x = n.Transpose(x, 1, 0, 2)
	}
	way := n.choice("direction", "forward", "reverse", "bidirectional", "foward") // The last is opset 1's spelling.
	count := 1
	if way == "bidirectional" {
		count = 2
	}
	w, r := n.ranked(1, 3), n.ranked(2, 3)
	if c.quantized {
		w, r = n.Transpose(w, 0, 2, 1), n.Transpose(r, 0, 2, 1)
	}
	hidden := r.Shape[2]
	rows := hidden.Times(int64(c.gates))
	w, r = n.Conform(w, dim.Shape{dim.Const(count), rows, w.Shape[2]}), n.Conform(r, dim.Shape{dim.Const(count), rows, hidden})
	activations := n.activations(slices.Repeat(c.activations, count))

	results := make([][]*tensor, 1+c.states)
	for i := range count {
		d := direction{node: n, which: i, quantized: c.quantized, weights: n.at(r, 0, i), activations: activations[i*len(c.activations):]}
		projected := d.project(x, n.at(w, 0, i), 8)
		if n.has(3) {
			projected = n.add(projected, d.bias(n.at(n.Conform(n.in(3), dim.Shape{dim.Const(count), rows.Times(2)}), 0, i)))
		}
		states := make([]*tensor, c.states)
		for k := range states {
			states[k] = n.zeros(x.DType, dim.Shape{x.Shape[1], hidden})
			if n.has(5 + k) {
				initial := n.ranked(5+k, 3)
				if batchFirst {
					initial = n.Transpose(initial, 1, 0, 2)
				}
				states[k] = n.at(n.Conform(initial, slices.Concat(dim.Static(count), states[k].Shape)), 0, i)
			}
		}
		for k, y := range c.run(d, projected, states, i == 1 || way == "reverse") {
			results[k] = append(results[k], y)
		}
	}
	for k, parts := range results {
		y := n.Stack(parts[0].Rank()-2, parts...)
		if batchFirst {
			y = n.moveAxis(y, y.Rank()-2, 0)
		}
		n.set(k, y)
	}
	return nil
}

// bias returns the sum of the two halves of a direction's bias, but for the part that must be added at each step.
func (d *direction) bias(both *tensor) *tensor {
	input, recurrent := d.part(both, 0, 0, 2), d.part(both, 0, 1, 2)
	if d.flag("linear_before_reset") {
		hidden := d.weights.Shape[1]
		d.lateBias = d.PadAxis(d.part(recurrent, 0, 2, 3), d.like(both, 0), 0, hidden.Times(2), dim.Zero)
		recurrent = d.PadAxis(d.SliceAxis(recurrent, 0, dim.Zero, hidden.Times(2)), d.like(both, 0), 0, dim.Zero, hidden)
	}
	return d.Add(input, recurrent)
}

// run returns the hidden state at each time, and then the last states.
func (c cell) run(d direction, projected *tensor, states []*tensor, backwards bool) []*tensor {
	time := projected.Shape[0]
	var lengths *tensor
	if d.has(4) {
		lengths = d.Conform(d.Convert(d.integers(d.in(4)), dtype.I64), projected.Shape[1:2])
		d.CheckRange(lengths, dim.Zero, time, "the length {} is outside 0 to {}", time)
	}
	ordered := func(x *tensor) *tensor {
		switch {
		case !backwards:
			return x
		case lengths == nil:
			return d.Reverse(x, 0)
		}
		return d.reverseWithin(x, 0, d.along(lengths, 1, 3))
	}
	projected = ordered(projected)
	last := d.repeat(loop{trips: d.Size(dtype.I64, time), carried: valuesOf(states...), body: func(t *tensor, carried []value) step {
		states := d.tensors(carried)
		next := c.step(d, d.row(projected, t), states)
		output := next[0]
		if lengths != nil {
			running := d.Unsqueeze(d.lt(t, lengths), 1)
			output = d.orZero(running, output)
			for k := range next {
				next[k] = d.where(running, next[k], states[k])
			}
		}
		if !d.wants(0) {
			return step{carried: valuesOf(next...)}
		}
		return step{carried: valuesOf(next...), scanned: []*tensor{output}}
	}})
	all := d.zeros(projected.DType, slices.Concat(dim.Shape{time}, states[0].Shape))
	if d.wants(0) {
		all = ordered(last.scanned[0])
	}
	return append([]*tensor{all}, d.tensors(last.carried)...)
}

// project multiplies the last axis of x by each row of the weights. If those are quantised, their scale and zero
// point are the given input and the next.
func (d direction) project(x, weights *tensor, scale int) *tensor {
	if d.quantized {
		parameter := func(i int) *tensor { return d.at(d.atLeast(i, 1), 0, d.which) }
		return d.dynamicMatMul(x, d.Transpose(weights, 1, 0), parameter(scale), parameter(scale+1))
	}
	rank := x.Rank()
	return d.Dot(x.DType, rank, x, append(hlo.Range(rank-1), rank), weights, []int{rank - 1, rank})
}

// recur multiplies a state by rows of the recurrent weights.
func (d direction) recur(h, weights *tensor) *tensor { return d.project(h, weights, 10) }

// gate applies one of the direction's activations, after the clipping that the node may ask for.
func (d direction) gate(which int, x *tensor) *tensor {
	if d.attribute("clip") != nil {
		x = d.clamp(x, d.like(x, -d.float("clip", 0)), d.like(x, d.float("clip", 0)))
	}
	return d.activations[which](x)
}

func rnnStep(d direction, projected *tensor, states []*tensor) []*tensor {
	return []*tensor{d.gate(0, d.Add(projected, d.recur(states[0], d.weights)))}
}

func gruStep(d direction, projected *tensor, states []*tensor) []*tensor {
	h, hidden := states[0], d.weights.Shape[1]
	early := d.flag("linear_before_reset")
	var recurrent *tensor
	if early {
		recurrent = d.plusAny(d.recur(h, d.weights), d.lateBias)
	} else {
		recurrent = d.recur(h, d.SliceAxis(d.weights, 0, dim.Zero, hidden.Times(2)))
	}
	share := func(x *tensor, gate int64) *tensor { return d.SliceAxis(x, 1, hidden.Times(gate), hidden) }
	update := d.gate(0, d.Add(share(projected, 0), share(recurrent, 0)))
	reset := d.gate(0, d.Add(share(projected, 1), share(recurrent, 1)))
	if early {
		recurrent = d.Mul(reset, share(recurrent, 2))
	} else {
		recurrent = d.recur(d.Mul(reset, h), d.part(d.weights, 0, 2, 3))
	}
	candidate := d.gate(1, d.Add(share(projected, 2), recurrent))
	return []*tensor{d.Add(d.Mul(d.oneMinus(update), candidate), d.Mul(update, h))}
}

func lstmStep(d direction, projected *tensor, states []*tensor) []*tensor {
	const input, output, forget, candidate = 0, 1, 2, 3
	sums, memory := d.Add(projected, d.recur(states[0], d.weights)), states[1]
	gate := func(which int, memory *tensor) *tensor {
		x := d.part(sums, 1, which, 4)
		if d.has(7) {
			x = d.Add(x, d.mul(memory, d.part(d.at(d.ranked(7, 2), 0, d.which), 0, which, 3)))
		}
		return d.gate(0, x)
	}
	in, kept := gate(input, memory), gate(forget, memory)
	if d.flag("input_forget") {
		kept = d.oneMinus(in)
	}
	memory = d.Add(d.Mul(kept, memory), d.Mul(in, d.gate(1, d.part(sums, 1, candidate, 4))))
	return []*tensor{d.Mul(gate(output, memory), d.activations[2](memory)), memory}
}

// activations returns the functions that a recurrent layer names. They take its alphas and betas in turn.
func (n *node) activations(names []string) []func(*tensor) *tensor {
	if given := n.attribute("activations").GetStrings(); len(given) > 0 {
		if len(given) < len(names) {
			n.requireLength("activations", len(given), len(names))
		}
		for i := range names {
			names[i] = string(given[i])
		}
	}
	alpha, beta := inTurn(n.attribute("activation_alpha").GetFloats()), inTurn(n.attribute("activation_beta").GetFloats())
	functions := make([]func(*tensor) *tensor, len(names))
	for i, name := range names {
		functions[i] = n.activation(name, alpha, beta)
	}
	return functions
}

// inTurn returns a function that gives the next of some numbers, or its argument when they run out.
func inTurn(numbers []float32) func(otherwise float64) float64 {
	return func(otherwise float64) float64 {
		if len(numbers) > 0 {
			otherwise, numbers = float64(numbers[0]), numbers[1:]
		}
		return otherwise
	}
}

// activation returns the function of a name. It asks alpha and beta for the parameters that it has.
func (n *node) activation(name string, alpha, beta func(otherwise float64) float64) func(*tensor) *tensor {
	switch strings.ToLower(name) {
	case "relu":
		return n.relu
	case "tanh":
		return func(x *tensor) *tensor { return n.Map(hlo.Tanh, x) }
	case "sigmoid":
		return func(x *tensor) *tensor { return n.Map(hlo.Logistic, x) }
	case "softsign":
		return n.softsign
	case "softplus":
		return n.softplus
	case "affine":
		a, b := alpha(1), beta(0)
		return func(x *tensor) *tensor { return n.plus(n.times(x, a), b) }
	case "leakyrelu":
		a := alpha(0.01)
		return func(x *tensor) *tensor { return n.leaky(x, n.like(x, a)) }
	case "thresholdedrelu":
		a := alpha(1)
		return func(x *tensor) *tensor { return n.thresholded(x, a) }
	case "scaledtanh":
		a, b := alpha(1), beta(1)
		return func(x *tensor) *tensor { return n.times(n.Map(hlo.Tanh, n.times(x, b)), a) }
	case "hardsigmoid":
		a, b := alpha(0.2), beta(0.5)
		return func(x *tensor) *tensor { return n.hardSigmoid(x, a, b) }
	case "elu":
		a := alpha(1)
		return func(x *tensor) *tensor { return n.elu(x, a) }
	}
	n.refusef("the activation %q is not supported", name)
	return nil
}
