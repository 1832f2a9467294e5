package eval

import (
	"github.com/tenon/tenon/internal/ir/hlo"
)

// A combiner is the scalar block of a Fold, an Argsort or a Scatter, prepared to run many times.
type combiner struct {
	params       []element // which the caller sets
	instructions []instruction
	outputs      []*element
	results      []element
}

type instruction struct {
	apply  scalarFunc // nil for a Select
	args   []*element
	result *element
}

func (f *frame) combiner(v *hlo.Value) *combiner {
	block := v.Blocks[0]
	c := &combiner{params: make([]element, len(block.Params)), results: make([]element, len(block.Results))}
	registers := map[*hlo.Value]*element{}
	find := func(values []*hlo.Value) []*element {
		found := make([]*element, len(values))
		for i, x := range values {
			if found[i] = registers[x]; found[i] == nil {
				found[i] = new(load(f.get(x), 0))
			}
		}
		return found
	}
	for i, p := range block.Params {
		registers[p] = &c.params[i]
	}
	for _, x := range block.Values {
		registers[x] = new(element)
		switch x.Op {
		case hlo.Const:
			*registers[x] = load(x.Literal(), 0)
		case hlo.Sizes:
			*registers[x] = load(f.sizes(x, nil), 0)
		case hlo.Select:
			c.instructions = append(c.instructions, instruction{nil, find(x.Args), registers[x]})
		default:
			c.instructions = append(c.instructions, instruction{scalarOp(x.Op, x.DType, x.Args[0].DType), find(x.Args), registers[x]})
		}
	}
	c.outputs = find(block.Results)
	return c
}

// run returns the block's results, which the next run overwrites.
func (c *combiner) run() []element {
	for _, in := range c.instructions {
		if in.apply == nil {
			*in.result = *in.args[2-in.args[0].bits]
		} else {
			*in.result = in.apply(*in.args[0], *in.args[len(in.args)-1])
		}
	}
	for i, output := range c.outputs {
		c.results[i] = *output
	}
	return c.results
}
