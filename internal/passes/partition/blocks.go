package partition

import (
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// A product of blocks is a Blocked Dot, some elementwise ops that scale each block, and a Reduce over the blocks. The Reduce is the
// anchor of one contraction, whose depth begins with the blocks.

// findBlocks gives a Reduce the product of the Dot whose blocks it sums, if there is one.
func (p *partitioner) findBlocks(sum *hlo.Value) {
	chain := []*hlo.Value{sum.Args[0]}
	for x := chain[0]; x.Op.Is(hlo.Elementwise) && len(p.of(x).users) == 1; chain = append(chain, x) {
		x = x.Args[0]
	}
	dot := chain[len(chain)-1]
	if attr, _ := dot.Attr.(hlo.DotAttr); !attr.Blocked || len(p.of(dot).users) > 1 {
		return
	}
	p.of(sum).product = p.analyseProduct(&hlo.Value{Type: sum.Type, Args: dot.Args, Attr: dot.Attr})
	p.of(dot).product = nil
	for _, x := range chain {
		p.of(x).summedBy = sum
	}
}

// sumOfBlocks computes the element of a product of blocks that its epilogue is at.
func (p *partitioner) sumOfBlocks(sum *hlo.Value) thunk {
	e := p.of(sum).epilogue
	b, index := e.region, e.vars[:sum.Rank()+1]
	element := p.request(sum.Args[0], access{region: b, index: index, scope: loopsOf(index), context: context{flat: true, blockwise: true}})
	return func() *formula.Node {
		scaled := element.node()
		b.blockSum, b.product = b.product, b.Reduce(hlo.Add, index[sum.Rank():], scaled)
		return b.product
	}
}
