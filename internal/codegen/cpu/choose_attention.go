package cpu

import "github.com/tenon/tenon/internal/codegen/loops"

const (
	// A block has as many queries as keep them and their totals in the second-level cache, since each block copies every key.
	blockFloats                      = 64 << 10
	minBlockQueries, maxBlockQueries = 128, 512
	// chunkTiles is the tiles of keys in a chunk.
	chunkTiles = 16
	// maxDecodeQueries is the number of queries up to which they would leave most lanes of a panel idle.
	maxDecodeQueries = 3
)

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

	Batch        []loops.Axis
	BlockQueries int
	PanelVectors int // the width of a panel of queries
	Height       int // of a register tile: keys in the first product, and columns of the values in the second
	ChunkKeys    int

	// Up to DecodeQueries queries are instead taken one by one, as a decoder's are, with lanes along DecodeColumns.
	DecodeQueries int
	DecodeColumns loops.Axis
}

func (c chooser) attention() *Attention {
	r := c.r
	s := &Attention{Attention: loops.SplitAttention(r), PanelVectors: 2, Height: 6, DecodeQueries: maxDecodeQueries}
	if c.m.Registers > 16 {
		s.Height = 12
	}
	s.Batch, s.ChunkKeys = loops.Coalesce(r.Loops[:len(r.Loops)-r.Columns-1], r.Body, r.Target), chunkTiles*s.Height
	s.BlockQueries = min(max(blockFloats/(s.Features.Bound()+s.Columns.Bound())/minBlockQueries, 1)*minBlockQueries, maxBlockQueries)
	s.DecodeColumns = s.Columns
	s.DecodeColumns.Lanes, s.DecodeColumns.Unroll = c.s.Lanes, min(s.Columns.Bound()/c.s.Lanes, c.m.Registers/2)
	return s
}
