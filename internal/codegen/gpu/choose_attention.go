package gpu

import (
	"slices"

	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/kernel"
)

const (
	blockKeys       = 64
	attentionStep   = 8 // the depth of a stage, in words
	threadsPerQuery = 4 // the invocations that share the softmax of one query

	// Decoding cuts the keys into up to maxKeyParts parts, of multiples of partKeys. That is a whole number of blocks on any GPU.
	partKeys, maxKeyParts = usualThreads, 32
)

// Attention is the schedule of an Attention region. It keeps an online softmax, and no score leaves the workgroup:
//
//	for each batch, block of queries and block of columns    (divided between workgroups)
//		for each block of keys that is not masked from all the queries
//			multiply the keys by the queries, and put the scores in shared memory
//			raise each query's maximum, exponentiate its scores, and rescale its totals
//			multiply the weights by the values, and add that to the totals
//		divide the totals by the sums of weights, and run the epilogue
type Attention struct {
	loops.Attention `describe:"-"`

	Results      []loops.Axis // over the columns
	BlockQueries int
	Unranged     *formula.Node // the score of a key that is within the query's range
	LoadsByKey   bool          // it reads memory at places that depend on the key
	Diagonal     *Diagonal
	SkipsMasked  bool // each block of keys is first tested against the mask

	// On plain cores, Scoring is keys by queries. On tensor cores it is queries by keys, which are staged with the features as
	// their span, so that they move on from block to block as the values do.
	Scoring        Multiply
	ScoreEpilogue  Epilogue
	Weighing       Multiply // weights, which need no staging, by values
	ResultEpilogue Epilogue

	// Up to DecodeQueries queries take a workgroup each instead, as a decoder's do, with DecodeWidth invocations along the
	// columns, and DecodeVector columns at a time in each.
	DecodeQueries, DecodeWidth, DecodeVector int
	// DecodeParts is how many workgroups divide such a query's keys. If there are several, a second pass merges their softmaxes.
	DecodeParts dim.Expr
}

// unranged returns the attention as it is for the keys within a query's range.
func (s *Attention) unranged() loops.Attention {
	a, parts := s.Attention, *s.AttentionParts
	a.AttentionParts, parts.Score = &parts, s.Unranged
	return a
}

// hasBlocks reports whether there may be too many queries to decode them one by one.
func (s *Attention) hasBlocks() bool { return !atMost(s.Queries.Extent, s.DecodeQueries) }

// keyParts cuts a long cache, where there are too few queries to fill a device.
func keyParts(r *formula.Region) dim.Expr {
	a := loops.NewAttention(r)
	queries, most := count(a.Outer).Mul(a.Queries.Extent), a.Keys.Extent.CeilDiv(dim.Const(partKeys))
	if atLeast(a.Queries.Extent, maxFewRows+1) || atMost(most, 1) || atLeast(queries, manyGroups/2+1) {
		return dim.One
	}
	wanted := dim.Const(manyGroups).Div(dim.Max(queries, dim.One)).Mul(dim.LessEq(a.Queries.Extent, dim.Const(maxFewRows)))
	return dim.Clamp(dim.Min(wanted, most), dim.One, dim.Const(maxKeyParts))
}

func (c chooser) attention() {
	r := c.r
	s := &Attention{Attention: loops.NewAttention(r), DecodeQueries: maxFewRows, DecodeWidth: 1, DecodeVector: 1, DecodeParts: keyParts(r)}
	s.Results, s.Unranged = loops.Coalesce(s.Columns.Vars, r.Body, r.Target), s.Score
	for _, limit := range []*formula.Node{s.End, s.First} { // as formula.Builder.Attend wraps them
		if n := s.Unranged; limit != nil && n.Applies(hlo.Select) && slices.Contains(n.Args[0].Args, limit) {
			s.Unranged = n.Args[1]
		}
	}
	s.Diagonal = findDiagonal(s)
	if !c.attentionOnTensorCores(s) {
		c.attentionOnPlainCores(s)
	}
	s.BlockQueries, c.s.Threads = s.Weighing.Tile.M, s.Weighing.threads()
	s.ResultEpilogue = c.resultEpilogue(s.Weighing, s.Queries.Vars, s.Results)
	c.decode(s)
	c.s.Attention = s
}

// decode reads keys and values 16 bytes at once, with several loads in flight.
func (c chooser) decode(s *Attention) {
	lanes := func(n *formula.Node, axes []loops.Axis) int {
		vector := usualVector
		if c.m.Features.Warps && n.Unconverted().DType.Size() == 2 {
			vector *= 2
		}
		for ; vector > 1 && (!divides(vector, axes) || vectorLength(vector, axes, n) == 1); vector /= 2 {
		}
		return vector
	}
	if c.m.Features.Warps { // Elsewhere each total takes a shared array as large as the workgroup.
		s.DecodeVector = lanes(s.Value, s.Results)
	}
	for s.DecodeWidth < min(s.Columns.Bound()/s.DecodeVector, c.s.Threads) {
		s.DecodeWidth *= 2
	}
	if product := s.Product; product.Kind == formula.Reduce {
		own := c.s.reduction(product)
		*own = chooseReduction(product, max(lanes(s.Key, own.Loops), usualVector))
		own.Unroll = loadsInFlight / 2
	}
}

func (c chooser) attentionOnPlainCores(s *Attention) {
	// A block takes up to 16 KiB of shared memory for each 128 invocations, with elements of four bytes.
	t := c.r.Product.DType
	words := t.Size() / 4
	threads := c.m.Threads
	if s.hasBlocks() {
		threads = c.m.PairedThreads
	}
	queries, step := min(usualThreads/words, c.m.SharedBytes/(16<<10)*128/words, threads)/threadsPerQuery, attentionStep/words
	staging := func(n *formula.Node, span, depth loops.Axis, width int) Staging {
		return plainStaging(n, span.Vars, depth.Vars, t).sized(width, step)
	}
	s.Scoring = Multiply{
		Tile: Tile{blockKeys, queries, step, usualVector, usualVector, 2},
		Left: staging(s.Key, s.Keys, s.Features, blockKeys), Right: staging(s.Query, s.Queries, s.Features, queries),
	}
	s.ScoreEpilogue, s.SkipsMasked = s.Scoring.epilogue(loops.Instructions(s.Score, s.Product), 1), s.HasMask() && s.Diagonal == nil
	tile := Tile{queries, 64, step, usualVector, usualVector, 2}
	if !atMost(s.Columns.Extent, 64) && c.m.SharedBytes >= 48<<10 && words == 1 {
		tile.N, tile.Width = 128, 2*usualVector
	}
	s.Weighing = Multiply{Tile: tile, Left: Staging{Width: queries, K: step, Pitch: queries}, Right: staging(s.Value, s.Columns, s.Keys, tile.N)}
}

// attentionTiles are those of the scores on tensor cores, whose K is the features. Of two that fit, the earlier is the better.
var attentionTiles = []Tile{
	{128, 64, 0, 32, 64, 3}, {128, 64, 0, 32, 64, 2}, {64, 64, 0, 16, 64, 3}, {64, 64, 0, 16, 64, 2}, {64, 32, 0, 16, 32, 3},
	{64, 32, 0, 16, 32, 2}, {64, 16, 0, 16, 16, 2},
}

// maxAttentionSums bounds an invocation's scores, totals and copies of a score's inputs together, so that it does not spill.
const maxAttentionSums = 144

// attentionOnTensorCores reports false unless queries, keys and values have a type that the machine's tensor cores take, and the
// weights may be rounded to it.
func (c chooser) attentionOnTensorCores(s *Attention) bool {
	d := c.m.Dots.Find(s.Narrow, s.Narrow, c.r.Product.DType)
	if d == nil || d.Left.Size() != 2 || !s.hasBlocks() {
		return false
	}
	var factors []*formula.Node
	for _, n := range []*formula.Node{s.Query, s.Key, s.Value} {
		if n.Kind != formula.Apply || n.Op != hlo.Convert || n.Args[0].DType != s.Narrow {
			return false
		}
		factors = append(factors, n.Args[0])
	}
	queries := c.tensorCoreStaging(factors[0], s.Queries.Vars, s.Features.Vars)
	keys, values := c.tensorCoreStaging(factors[1], s.Features.Vars, s.Keys.Vars), c.tensorCoreStaging(factors[2], s.Columns.Vars, s.Keys.Vars)
	queries.Async = queries.Async && (keys.Async || values.Async)
	features, columns := roundUp(s.Features.Bound(), fragmentSpan), roundUp(s.Columns.Bound(), fragmentSpan)
	sharedBytes := func(t Tile) int {
		stage := keys.sized(features, t.N).stageBytes() + values.sized(columns, t.N).stageBytes()
		decoding := t.subtiles() * columns * c.r.Product.DType.Size() // the totals of each warp
		return queries.sized(t.M, features).stageBytes() + t.Stages*stage + decoding + otherSharedBytes
	}
	inputs, own := 0, formula.Loads(s.Product)
	for _, n := range formula.Loads(s.Unranged) {
		if n.DependsOn(s.Keys.Vars...) && !slices.Contains(own, n) {
			if s.LoadsByKey = true; n.DependsOn(s.Queries.Vars...) {
				inputs++
			}
		}
	}
	for n := range formula.Walk(s.Unranged) { // A mask that is computed takes as many predicates.
		if s.Diagonal == nil && n.DependsOn(s.Keys.Vars...) && n.DependsOn(s.Queries.Vars...) && !s.NeedsProduct(n) {
			inputs = max(inputs, 1)
		}
	}
	var tiles []Tile
	for _, t := range attentionTiles {
		sums := t.Height * (t.N*(1+inputs) + columns) / kernel.WarpSize
		for _, f := range []Staging{keys.sized(features, t.N), values.sized(columns, t.N)} {
			if !f.Async { // It takes a register or more for each fetch, and a few for that one's position.
				sums += f.Width * f.K / (t.subtiles() * kernel.WarpSize) / f.Vector * (2 + f.Vector/2)
			}
		}
		if t.K = features; sharedBytes(t) <= c.m.SharedBytes && sums <= maxAttentionSums && (t.Stages == 2 || keys.Async && values.Async) {
			tiles = append(tiles, t)
		}
	}
	if tiles == nil {
		return false
	}
	batch, length := c.sizes.Of(count(s.Outer)), c.sizes.IfSeveral(s.Queries.Extent)
	t := c.pick(tiles, func(t Tile) float64 {
		// Each warp reads all the keys and values from shared memory, and meets the others once for each block.
		cost := max(float64(batch)*float64((length+t.M-1)/t.M), nominalCores) * float64(t.M) * (1 + 8/float64(t.Height) + 8/float64(t.N))
		return cost * c.occupancyCost(t.subtiles()*kernel.WarpSize, sharedBytes(t))
	})
	s.Scoring = Multiply{Tile: t, Instruction: d, Left: queries.sized(t.M, features), Right: keys.sized(features, t.N)}
	s.Weighing = Multiply{Tile: Tile{t.M, columns, t.N, t.Height, columns, t.Stages}, Instruction: d, Right: values.sized(columns, t.N)}
	s.SkipsMasked = s.unranged().HasMask() && s.Diagonal == nil
	return true
}
