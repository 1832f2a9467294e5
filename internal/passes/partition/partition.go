// Package partition decides which values of a function are stored, in what layout, and what is computed together.
//
// It takes tensor IR whose element types are legal, and gives a list of steps: dispatches of regions, and the host
// program's own work. Going forwards it chooses layouts and gives each contraction its epilogue. Going backwards it
// then fuses each value into its users, where that repeats no work, and otherwise starts a region for it.
//
// Afterwards each value that a step reads has been stored by an earlier one, inputs, outputs and what loops carry are row-major,
// and each region passes Verify. No result changes.
package partition

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/canon"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/machine"
)

// Func is a partitioned function.
type Func struct {
	Source *hlo.Func
	Body   *Block
}

// Block corresponds to an hlo.Block. Its parameters and results are row-major.
type Block struct {
	Params  []*formula.Tensor
	Steps   []*Step
	Results []*formula.Tensor
}

// Step is one thing that the host program does.
type Step struct {
	Value   *hlo.Value // what it comes from; without a Region or a Base, what the host program evaluates
	In, Out []*formula.Tensor
	Blocks  []*Block

	Region *formula.Region // to dispatch, writing Out
	Base   *formula.Tensor // whose bytes Out[0] starts with, if any
}

// Policy says what a kind of machine wants of its regions.
type Policy struct {
	// StagesFactors says that a contraction copies both its factors before it multiplies them, as a GPU's does, so that
	// neither need be a plain tensor.
	StagesFactors bool
	// Dots is the instructions that read several steps of depth at once, which must then be neighbours in memory.
	Dots machine.Dots
	// RoundsAttention says that an Attention may round its factors to its Narrow type, if that is one of Dots'.
	RoundsAttention bool
	// StoresNestedReductions says that no reduction may depend on a loop of another, since the schedule takes each in passes of its own.
	StoresNestedReductions bool
	// SelectsMany says that a top-k is quicker than a whole sort for any k, and not only for a small one.
	SelectsMany bool
	// JoinsInPlace says that products may store their results straight into a concatenation.
	JoinsInPlace bool
	// SkipsZeros says that a contraction may do so, and wants to know where they are likely: see formula.Region.Sparse.
	SkipsZeros bool
	// Prefetches says that a contraction may prefetch its weights, and wants to know where it need not: see formula.Region.WarmWeights.
	Prefetches bool
	// Bands says that a kernel may take a band of rows at a time through a product and the transforms around it, going by Sizes.
	Bands bool
	Sizes dim.Estimates
}

type partitioner struct {
	Policy
	values     []value  // by ID
	unfinished []func() // each builds the region of a step
}

// A value is what is known and decided about an hlo.Value.
type value struct {
	block       *hlo.Block
	users       []*hlo.Value // in order
	stored      bool         // it must be in a tensor
	rowMajor    bool
	host        bool
	trivial     int // if not 0, the few ops that compute it from no tensor
	constant    bool
	warm        bool  // if it is a product, its weights are likely to be in cache
	dequantises int   // if not 0, the few ops that compute it from one tensor of bytes
	channels    []int // the axes, if any, of which a dot instruction needs one to be innermost
	layout

	product  *product   // if it is a Dot, an Attention or a sum of blocks
	summedBy *hlo.Value // the Reduce of the product of blocks that it is part of
	epilogue *epilogue  // that it belongs to

	accesses []*access
	tensors  []*formula.Tensor // once some step needs them: one, or one for each result
	base     *formula.Tensor   // if it is stored into a concatenation, that as the parts before it have left it
}

func (p *partitioner) of(v *hlo.Value) *value { return &p.values[v.ID] }

// Partition divides a function into steps.
func Partition(f *hlo.Func, policy Policy) *Func {
	p := &partitioner{Policy: policy, values: make([]value, f.NumValues())}
	p.survey(f.Body)
	p.markBoundary(f.Body.Params, f.Body.Results)
	for _, v := range f.Body.Results {
		p.wantRowsWhole(v)
	}
	for _, v := range f.Body.Params {
		p.chooseLayout(v)
	}
	for v := range f.Body.All() {
		p.chooseLayout(v)
	}
	for v := range f.Body.All() {
		if p.markOperands(v); v.Op == hlo.Attention {
			p.markQueries(v)
		}
	}
	for _, v := range slices.Backward(slices.Collect(f.Body.All())) {
		p.growEpilogue(v)
	}
	p.markWarm(f.Body)
	for v := range f.Body.All() {
		if v.Op == hlo.Dot && p.Bands {
			p.findBand(v)
		} else if v.Op == hlo.While {
			p.markWarm(v.Blocks[1])
		}
	}
	for _, v := range f.Body.Params {
		p.tensor(v).BitPacked = v.DType.PerByte() > 1
	}
	return &Func{f, p.body(f.Body)}
}

// survey finds each value's users, and whether it is on the host, trivial or needed outside kernels.
func (p *partitioner) survey(b *hlo.Block) {
	for _, v := range b.Values {
		info := p.of(v)
		info.block, info.host = b, p.runsOnHost(v)
		info.trivial, info.constant = p.triviality(v), p.isConstant(v)
		info.dequantises = p.dequantising(v)
		for _, x := range slices.Concat(v.Args, v.Captures()) {
			p.of(x).users = append(p.of(x).users, v)
		}
		switch v.Op {
		case hlo.While, hlo.Case:
			for _, x := range v.Captures() {
				if v.Op == hlo.While && x.Op == hlo.Transpose && !p.of(x).constant {
					p.markBoundary([]*hlo.Value{x}) // once, rather than in every step
				}
			}
			for _, inner := range v.Blocks {
				for _, param := range inner.Params {
					p.of(param).host = isHostType(param.Type)
				}
				p.survey(inner)
				p.markBoundary(inner.Params, inner.Results)
			}
			p.markBoundary(v.Args)
		case hlo.Call, hlo.Import, hlo.Custom, hlo.Read, hlo.Check:
			p.markBoundary(v.Args)
		case hlo.Scatter, hlo.Update:
			p.markBoundary([]*hlo.Value{v, v.Args[0]})
		case hlo.Result:
			if v.Args[0].Op != hlo.Fold {
				p.markBoundary([]*hlo.Value{v})
			}
		case hlo.Dot:
			p.wantChannelsLast(v)
		case hlo.Prefix, hlo.Argsort:
			info.stored = true
		case hlo.Slice:
			info.stored = info.stored || p.isSelection(v)
		}
		if info.host && v.Op.Is(hlo.Elementwise) {
			p.markBoundary(v.Args)
		}
	}
}

func (p *partitioner) markBoundary(lists ...[]*hlo.Value) {
	for _, v := range slices.Concat(lists...) {
		p.of(v).stored, p.of(v).rowMajor = true, true
	}
}

func isHostType(t hlo.Type) bool {
	return t.Rank() == 0 && t.DType.Is(dtype.Integer|dtype.Boolean) && t.DType.Bits() >= 8
}

// runsOnHost reports whether v is a counter, a condition or a size.
func (p *partitioner) runsOnHost(v *hlo.Value) bool {
	if !isHostType(v.Type) {
		return false
	}
	switch v.Op {
	case hlo.Const, hlo.Sizes, hlo.Entropy:
		return true
	case hlo.Result:
		return v.Args[0].Op == hlo.While || v.Args[0].Op == hlo.Case
	case hlo.Add, hlo.Sub, hlo.Mul, hlo.Div, hlo.Rem, hlo.Min, hlo.Max, hlo.And, hlo.Or, hlo.Xor, hlo.Not, hlo.Neg,
		hlo.Eq, hlo.Ne, hlo.Lt, hlo.Le, hlo.Select, hlo.Convert:
		return isHostType(v.Args[len(v.Args)-1].Type)
	}
	return false
}

// maxTrivial bounds the ops that are repeated in every kernel that needs their result, such as a causal mask's.
const maxTrivial = 24

func (p *partitioner) triviality(v *hlo.Value) int {
	switch {
	case v.Op == hlo.Iota, v.Op == hlo.Sizes, v.Op == hlo.Const && v.Literal().Len() == 1, p.of(v).host:
		return 1
	case !v.Op.Is(hlo.Elementwise|hlo.View) || v.Op.Is(hlo.Costly):
		return 0
	}
	total := 1
	for _, x := range v.Args {
		if total += p.of(x).trivial; p.of(x).trivial == 0 || total > maxTrivial {
			return 0
		}
	}
	return total
}

// maxDequantising is a conversion, a zero point and a scale.
const maxDequantising = 3

// dequantising counts the cheap ops by which v widens a tensor of bytes, with no other tensor. It is quicker to repeat those in
// each user than to store four times the bytes.
func (p *partitioner) dequantising(v *hlo.Value) int {
	switch {
	case v.Op == hlo.Convert && v.Args[0].DType.Is(dtype.Integer) && v.Args[0].DType.Bits() == 8 && v.DType.Bits() > 8:
		return 1
	case v.Op == hlo.Sub || v.Op == hlo.Mul:
		if before := p.of(v.Args[0]).dequantises; before > 0 && before < maxDequantising && v.Args[1].Splat() != nil {
			return before + 1
		}
	}
	return 0
}

// isConstant reports whether v is weights, is computed from weights element by element, or is derived from them at load.
func (p *partitioner) isConstant(v *hlo.Value) bool {
	return v.Op == hlo.Const || isDerived(v) || v.Op.Is(hlo.Elementwise|hlo.View) &&
		!slices.ContainsFunc(v.Args, func(x *hlo.Value) bool { return !p.of(x).constant })
}

// isDerived reports whether v is a transform of weights, which is computed once as the module loads.
func isDerived(v *hlo.Value) bool {
	return v.Op == hlo.Transform && (canon.IsWeights(v.Args[0]) || isDerived(v.Args[0]))
}

// tensor returns the tensor that holds v, which obliges some step to compute it.
func (p *partitioner) tensor(v *hlo.Value) *formula.Tensor {
	if v.Op == hlo.Result && v.Args[0].Op != hlo.Fold {
		return p.results(v.Args[0])[v.Attr.(int)]
	}
	info := p.of(v)
	if info.tensors == nil {
		t := &formula.Tensor{ID: v.ID, Type: v.Type, Order: info.order, Host: info.host, Literal: v.Literal()}
		t.BitPacked, t.Planes = t.Literal != nil && v.DType.PerByte() > 1, p.planes(v)
		if e := info.epilogue; e != nil && e.band != nil {
			e.band.shorten(t, v)
		}
		info.tensors = []*formula.Tensor{t}
	}
	return info.tensors[0]
}

// results returns the tensors that hold the results of a loop, a branch or a call.
func (p *partitioner) results(v *hlo.Value) []*formula.Tensor {
	info, isCall := p.of(v), v.Op == hlo.Call || v.Op == hlo.Import || v.Op == hlo.Custom
	for _, t := range v.Tuple[len(info.tensors):] {
		info.tensors = append(info.tensors, &formula.Tensor{
			ID: v.ID, Type: t, Order: hlo.Range(t.Rank()), Host: !isCall && isHostType(t), BitPacked: isCall && t.DType.PerByte() > 1,
		})
	}
	return info.tensors
}
