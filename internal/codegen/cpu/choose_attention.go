package cpu

import (
	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/dtype"
)

const (
	// A block has as many queries as keep them and their totals in the second-level cache, since each block copies every key.
	attentionBlockBytes              = 256 << 10
	minBlockQueries, maxBlockQueries = 128, 512
	// maxDecodeQueries is the number of queries up to which they would leave most lanes of a panel idle.
	maxDecodeQueries = 3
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

	BlockQueries int
	PanelVectors int // the width of a panel of queries
	Height       int // of a register tile: keys in the first product, and columns of the values in the second
	ChunkKeys    int
	SkipsMasked  bool // each panel looks for the last key that its mask leaves, and stops there

	// Up to DecodeQueries queries are instead taken one by one, as a decoder's are, with lanes along DecodeColumns.
	DecodeQueries int
	DecodeColumns loops.Axis
}

func (c chooser) attention() *Attention {
	r := c.r
	s := &Attention{Attention: loops.NewAttention(r), PanelVectors: 2, Height: 6, DecodeQueries: maxDecodeQueries}
	if c.m.Registers > 16 {
		s.Height = 12
	}
	size := r.Product.DType.Size()
	s.ChunkKeys, s.SkipsMasked = chunkTiles[r.Product.DType]*s.Height, s.HasMask()
	s.BlockQueries = min(max(attentionBlockBytes/size/(s.Features.Bound()+s.Columns.Bound())/minBlockQueries, 1)*minBlockQueries, maxBlockQueries)
	s.DecodeColumns = s.Columns
	s.DecodeColumns.Lanes, s.DecodeColumns.Unroll = c.s.Lanes, min(s.Columns.Bound()/c.s.Lanes, c.m.Registers/2)
	return s
}
