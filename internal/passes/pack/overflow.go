package pack

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
	"github.com/tenon/tenon/internal/machine"
)

// An instruction that saturates, such as AVX2's vpmaddubsw, adds two neighbouring products in 16 bits. A kernel saves instructions
// if it goes on adding in 16 bits for a second step before it widens the sum. The weights that meet in one such sum are a group.
// Where a group could overflow, some of its weights are lessened, and what they lose is listed as corrections.

const (
	// maxNarrowSteps bounds Region.NarrowSteps. More measure no faster, and kernels are written for two.
	maxNarrowSteps = 2
	// The cost model counts instructions for the products of one weight with as many rows as a vector has bytes.
	multiplyingInstructions, wideningInstructions = 2.0, 1.0
	// A correction takes 7, but the rows of a call may fill only part of the vector. For a few rows it is scalar code.
	correctingInstructions, correctingInstructionsInFewRows = 16.0, 100.0
	// transposingInstructions is what corrections cost for each column and each step of depth, however few they are.
	transposingInstructions = 24.0
	// sampledWeights is about how many weights the cost model looks at.
	sampledWeights = 1 << 15
)

// bytePanels describes weights that are packed for an instruction that saturates.
type bytePanels struct {
	dot          *machine.Dot
	width, depth int // of a panel
	steps        int // in a group
}

// separateOverflows makes the packed weights of a contraction safe for its instruction, and sets its NarrowSteps and Corrections.
func (s *Store) separateOverflows(r *formula.Region, a access, dots machine.Dots, source *formula.Tensor) {
	n := r.Factors[1]
	whole := n.Tensor.Literal
	if whole == nil {
		whole = a.copyOf(source.Literal)
	}
	p := bytePanels{dot: dots.For(r), width: int(a.width), depth: whole.Shape[2] * int(a.interleave), steps: 1}
	if len(whole.Data) == 0 {
		return
	}
	if dots.Widening(p.dot) != nil && p.depth <= machine.MaxCorrectedDepth {
		p.steps = p.bestSteps(r, whole.Data)
	}
	r.NarrowSteps = p.steps

	safe := &literal.Tensor{DType: whole.DType, Shape: whole.Shape, Data: slices.Clone(whole.Data)}
	var list corrections
	starts := []int64{0}
	for panel := range slices.Chunk(safe.Data, p.depth*p.width) {
		p.separate(panel, &list)
		starts = append(starts, int64(len(list.weights)/p.dot.K))
	}
	if len(list.weights) == 0 {
		return
	}
	panels := *n.Tensor
	if panels.Literal, panels.Derived = safe, nil; s.Shared && n.Tensor.Literal != nil && len(safe.Data) >= minDerivedBytes {
		panels.Literal, panels.Derived = nil, p.deriving(n.Tensor, &panels)
	}
	n.Tensor = &panels
	r.Corrections = &formula.Corrections{
		Starts: constant(literal.Ints(dtype.I32, starts, len(starts))), Places: constant(literal.Ints(dtype.U16, list.places, len(list.places))),
		Weights: constant(&literal.Tensor{DType: whole.DType, Shape: []int{len(list.weights)}, Data: list.weights}),
	}
}

// bestSteps returns the steps in a group that cost the fewest instructions. Longer groups widen less often, and overflow more.
func (p bytePanels) bestSteps(r *formula.Region, weights []byte) (best int) {
	size, perCorrection, least := p.depth*p.width, correctingInstructions, 0.0
	if r.FewRows {
		perCorrection = correctingInstructionsInFewRows
	}
	stride := max(len(weights)/sampledWeights, 1) * size
	for ; p.steps <= maxNarrowSteps && r.HasDepthInGroups(p.steps*p.dot.K); p.steps *= 2 {
		var list corrections
		sampled := 0
		for start := 0; start < len(weights); start, sampled = start+stride, sampled+size {
			p.separate(slices.Clone(weights[start:start+size]), &list)
		}
		cost := multiplyingInstructions + wideningInstructions/float64(p.steps)
		if len(list.weights) > 0 {
			cost += perCorrection*float64(len(list.weights))/float64(sampled) + transposingInstructions*(1/float64(p.depth)+float64(p.depth)/float64(len(weights)))
		}
		if best == 0 || cost < least {
			best, least = p.steps, cost
		}
	}
	return best
}

// corrections is the Places and Weights of a formula.Corrections.
type corrections struct {
	places  []int64
	weights []byte
}

// add lists a correction. Since the instruction itself applies them, it leaves a gap after one with which it would overflow.
func (c *corrections) add(dot *machine.Dot, column, k int, weight int8) {
	if n := len(c.weights); n%2 != 0 && dot.Overflows(int64(int8(c.weights[n-1])), int64(weight)) {
		c.add(dot, column, 0, 0)
	}
	if len(c.weights)%dot.K == 0 {
		c.places = append(c.places, int64(column))
	}
	c.places, c.weights = append(c.places, int64(k)), append(c.weights, byte(weight))
}

// separate lessens the weights of a panel that could overflow, and lists the corrections.
func (p bytePanels) separate(panel []byte, list *corrections) {
	group, rowBytes, limit := make([]int, 2*p.steps), p.width*p.dot.K, p.dot.MaxWeightSum()
	for column := range p.width {
		for first := 0; first < p.depth/p.dot.K; first += p.steps {
			for pair := 0; pair < p.dot.K; pair += 2 {
				weights, sum, magnitude := panel[first*rowBytes+column*p.dot.K+pair:], 0, 0
				for i := range group {
					group[i] = int(int8(weights[i/2*rowBytes+i%2]))
					sum, magnitude = sum+group[i], magnitude+max(group[i], -group[i])
				}
				if magnitude+max(sum, -sum) <= 2*limit { // That is twice the greater total of one sign.
					continue
				}
				lessen(integers{}, group, limit)
				for i, w := range group {
					if old := &weights[i/2*rowBytes+i%2]; *old != byte(w) {
						list.add(p.dot, column, (first+i/2)*p.dot.K+pair+i%2, int8(*old-byte(w)))
						*old = byte(w)
					}
				}
			}
		}
		for len(list.weights)%p.dot.K != 0 {
			list.add(p.dot, column, 0, 0)
		}
	}
}

// deriving returns the region that derives the safe panels from the whole ones. It takes each pair of weights as one I16.
func (p bytePanels) deriving(whole, safe *formula.Tensor) *formula.Region {
	var b formula.Builder
	a := nodes{&b}
	asPairs := func(t *formula.Tensor) *formula.Tensor {
		pairs := *t
		pairs.Type, pairs.Order = hlo.Type{DType: dtype.I16, Shape: dim.Static(whole.Bytes() / 2)}, []int{0}
		return &pairs
	}
	rowPairs := p.width * p.dot.K / 2
	shape := dim.Static(whole.Bytes()/2/p.steps/rowPairs, p.steps, rowPairs)
	step, run, pair := b.Loop(shape[1]), b.Loop(shape[0]), b.Loop(shape[2])

	var group []*formula.Node
	from, eight := asPairs(whole), a.number(8)
	for i := range p.steps {
		both := b.Load(from, shape.Flatten([]dim.Expr{run, dim.Const(i), pair}))
		group = append(group, a.apply(hlo.ShiftRightSigned, a.apply(hlo.ShiftLeft, both, eight), eight), a.apply(hlo.ShiftRightSigned, both, eight))
	}
	lessen(a, group, a.number(p.dot.MaxWeightSum()))
	var body *formula.Node
	for i := range p.steps {
		both := a.apply(hlo.Or, a.apply(hlo.And, group[2*i], a.number(0xff)), a.apply(hlo.ShiftLeft, group[2*i+1], eight))
		if i > 0 {
			both = b.Choose([]dim.Expr{step.Plus(-int64(i))}, both, body)
		}
		body = both
	}
	pairs := asPairs(safe)
	target := b.Load(pairs, shape.Flatten([]dim.Expr{run, step, pair}))
	pairs.Literal, pairs.Derived = nil, &formula.Region{Loops: []dim.Expr{step, run, pair}, Unrolled: 1, Target: target, Body: body, Product: body}
	return pairs.Derived
}
