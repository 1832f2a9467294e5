package tenon

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/runtime/engine"
)

// A plan is what a function's signature says of one tensor of a State.
type plan struct {
	engine.Pair
	param  format.Param // the input
	result int          // the output's ordinal among the plain tensors
	kind   slotKind

	axis      int    // along which it grows, or none
	batchName string // of the size that counts examples, if it has one

	// When the state is empty:
	shape []int
	spare int
}

func planSlots(s format.Signature, pairs []engine.Pair, options StateOptions) ([]slot, error) {
	slots, growing := make([]slot, len(pairs)), 0
	for i, pair := range pairs {
		p := plan{Pair: pair, param: s.Inputs[pair.Input], result: len(format.Tensors(s.Outputs[:pair.Output])), axis: none}
		input := len(format.Tensors(s.Inputs[:pair.Input]))
		if j := slices.IndexFunc(s.Caches, func(c format.Cache) bool { return c.Input == input && c.Output == p.result }); j >= 0 {
			if p.kind, p.axis = updated, s.Caches[j].Axis; p.axis != format.Fixed {
				p.kind, growing = appended, growing+1
			}
		}
		slots[i].plan = p
	}
	// The growing caches of a function may share one capacity. One that the caller passes has none to spare, so nor may the others.
	for _, c := range s.Caches {
		if c.Axis != format.Fixed {
			growing--
		}
	}
	others := engine.Unpaired(s, pairs).Inputs
	for i := range slots {
		p := &slots[i].plan
		if p.kind == appended && growing != 0 {
			p.kind = replaced
		}
		if err := p.chooseShape(s.Outputs[p.Output], others, options); err != nil {
			return nil, err
		}
	}
	return slots, nil
}

// chooseShape gives each open axis its first size. One counts the examples. Any other is the capacity if the function keeps its
// size, and otherwise starts empty.
func (p *plan) chooseShape(output format.Param, others []format.Param, options StateOptions) error {
	needsCapacity, hasBatch := p.kind == appended, false
	for axis, d := range p.param.Dims {
		size := 0
		switch after := output.Dims[axis]; {
		case axis == p.axis:
		case d.Size != Dynamic:
			size = int(d.Size)
		case !hasBatch && mayBeBatch(d, after, others):
			size, hasBatch, p.batchName = options.Batch, true, d.Name
		case after.Size != Dynamic:
			size = int(after.Size)
		case p.kind == updated || d.Name != "" && d.Name == after.Name:
			size, needsCapacity = options.Capacity, true
		case p.axis == none:
			p.axis = axis
		}
		p.shape = append(p.shape, size)
	}
	if p.kind == appended {
		p.spare = options.Capacity
	}
	if needsCapacity && options.Capacity == 0 {
		return fmt.Errorf("the cache %q is %s, whose length is open: set StateOptions.Capacity", p.param.Name, p.param.Type())
	}
	return nil
}

// mayBeBatch reports whether an open size of the state may count examples, given the output's size there and the other inputs.
func mayBeBatch(d, after format.Dim, others []format.Param) bool {
	return d.Name == "" && after.Size == Dynamic || strings.Contains(strings.ToLower(d.Name), "batch") ||
		d.Name != "" && slices.ContainsFunc(others, func(p format.Param) bool { return slices.Index(p.Dims, d) == 0 })
}
