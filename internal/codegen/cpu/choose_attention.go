package cpu

import (
	"slices"

	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/machine"
)

const (
	// A block has as many queries as keep them and their totals in the second-level cache, since each block copies every key.
	attentionBlockBytes              = 256 << 10
	minBlockQueries, maxBlockQueries = 128, 512
)

// chunkTiles is the tiles of keys in a chunk. With the largest heads, more of F64 would not fit on a kernel's stack.
var chunkTiles = map[dtype.Type]int{dtype.F32: 16, dtype.F64: 4}

// Attention is the schedule of an Attention region. It keeps an online softmax, so that no score leaves the cache:
//
//	for each batch and block of queries                    (divided between threads)
//		copy the queries, transposed, into panels
//		for each chunk of keys
//			copy its keys and values
//			for each panel that is not masked from the chunk
//				score the keys, exponentiate, and add the weighted values to the panel's totals
//		divide the totals by the sums of weights, and run the epilogue
//
// Lanes run along the queries. The softmax is then a plain loop over vectors, and keys and values are read as scalars.
type Attention struct {
	loops.Attention `describe:"-"`

	// Instruction, if set, does both products on pairs of BF16, which are rounded as they are copied.
	Instruction  *machine.Dot
	BlockQueries int
	PanelVectors int // the width of a panel of queries
	Height       int // of a register tile: keys in the first product, and columns of the values in the second
	ChunkKeys    int
	// Transposed is the biases and masks that lie in memory query by query. Each chunk of them is computed with lanes along the
	// keys, and transposed in registers, which is several times quicker than gathering.
	Transposed  []*formula.Node
	SkipsMasked bool // each panel looks for the last key that its mask leaves, and stops there

	Decode *Decode // for up to maxDecodeQueries, or nil if there are always more
}

func (c chooser) attention() *Attention {
	r := c.r
	s := &Attention{Attention: loops.NewAttention(r), PanelVectors: 2, Height: 6}
	if c.m.Registers > 16 {
		s.Height = 12
	}
	if s.Features.Extent.IsConst() && s.Features.Bound()%2 == 0 {
		s.Instruction = c.m.Dots.For(r)
	}
	size := r.Product.DType.Size()
	s.ChunkKeys, s.SkipsMasked = chunkTiles[r.Product.DType]*s.Height, s.HasMask() && !s.Keys.Extent.AtMost(dim.Const(c.s.Lanes))
	s.BlockQueries = min(max(attentionBlockBytes/size/(s.Features.Bound()+s.Columns.Bound())/minBlockQueries, 1)*minBlockQueries, maxBlockQueries)
	s.Transposed = transposedInputs(s.Attention, s.Score, nil)
	s.Decode = c.decode(s.Attention)
	return s
}

// transposedInputs adds to found the largest nodes under n that do not need the product, and would gather along the queries.
func transposedInputs(a loops.Attention, n *formula.Node, found []*formula.Node) []*formula.Node {
	gathers := func(load *formula.Node) bool {
		return load.DependsOn(a.Queries.Vars...) && load.DependsOn(a.Keys.Vars...) && !loops.Contiguous(load, []loops.Axis{a.Queries})
	}
	switch {
	case n == a.Product || slices.Contains(found, n):
	case a.NeedsProduct(n):
		for _, arg := range n.Args {
			found = transposedInputs(a, arg, found)
		}
	case slices.ContainsFunc(formula.Loads(n), gathers):
		found = append(found, n)
	}
	return found
}
