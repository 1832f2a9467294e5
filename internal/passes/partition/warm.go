package partition

import (
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// maxWarmBytes is the weights that are expected to stay in a core's share of the last-level cache.
const maxWarmBytes = 4 << 20

// markWarm decides formula.Region.WarmWeights for the products of a block that runs again and again: a function's or a loop's.
func (p *partitioner) markWarm(b *hlo.Block) {
	bytes := dim.Zero
	for v := range b.All() {
		if v.Op == hlo.Dot {
			for _, x := range v.Args {
				if p.of(x).constant {
					bytes = bytes.Add(x.Shape.Count().Times(int64(x.DType.Size())))
				}
			}
		}
	}
	if bytes.AtMost(dim.Const(maxWarmBytes)) {
		for v := range b.All() {
			p.of(v).warm = true
		}
	}
}
