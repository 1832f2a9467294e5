package gpu

import (
	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/ir/formula"
)

const (
	blockKeys       = 64
	attentionStep   = 8 // the depth of a stage, in words
	threadsPerQuery = 4 // the invocations that share the softmax of one query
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
	SkipsMasked  bool // each block of keys is first tested against the mask

	Scoring        Multiply // keys by queries
	ScoreEpilogue  Epilogue
	Weighing       Multiply // weights, which are in shared memory already, by values
	ResultEpilogue Epilogue

	// Up to DecodeQueries queries take a workgroup each instead, as a decoder's do, with DecodeWidth invocations along the columns.
	DecodeQueries, DecodeWidth int
}

func (c chooser) attention() {
	r := c.r
	// A block takes up to 16 KiB of shared memory for each 128 invocations, with elements of four bytes.
	t := r.Product.DType
	words := t.Size() / 4
	threads, step := min(usualThreads/words, c.m.SharedBytes/(16<<10)*128/words, c.m.Threads), attentionStep/words
	s := &Attention{Attention: loops.NewAttention(r), BlockQueries: threads / threadsPerQuery, DecodeQueries: maxFewRows, DecodeWidth: 1}
	s.Results, s.SkipsMasked = loops.Coalesce(s.Columns.Vars, r.Body, r.Target), s.HasMask()
	staging := func(n *formula.Node, span, depth loops.Axis, width int) Staging {
		return plainStaging(n, span.Vars, depth.Vars, width, step, t)
	}
	s.Scoring = Multiply{
		Tile: Tile{blockKeys, s.BlockQueries, step, usualVector, usualVector},
		Left: staging(s.Key, s.Keys, s.Features, blockKeys), Right: staging(s.Query, s.Queries, s.Features, s.BlockQueries),
	}
	s.ScoreEpilogue = s.Scoring.epilogue(loops.Instructions(s.Score, s.Product), nil)
	tile := Tile{s.BlockQueries, 64, step, usualVector, usualVector}
	if !atMost(s.Columns.Extent, 64) && c.m.SharedBytes >= 48<<10 && words == 1 {
		tile.N, tile.Width = 128, 2*usualVector
	}
	s.Weighing = Multiply{
		Tile: tile,
		Left: Staging{Width: s.BlockQueries, K: step, Pitch: s.BlockQueries}, Right: staging(s.Value, s.Columns, s.Keys, tile.N),
	}
	s.ResultEpilogue = s.Weighing.epilogue(loops.Instructions(r.Body, r.Product)+usualVector, s.Results)
	for s.DecodeWidth < min(s.Columns.Bound(), threads) {
		s.DecodeWidth *= 2
	}
	c.s.Attention, c.s.Threads = s, threads
}
