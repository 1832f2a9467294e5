package vm

import (
	"context"
	"slices"

	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/format/errkind"
	"github.com/tenon/tenon/internal/runtime/engine"
	"github.com/tenon/tenon/internal/runtime/mem"
)

// deliver sets the call's outputs to what an export returned. Memory that the caller gave is written last, after all that can fail.
func (c *call) deliver(fr *frame, ret *format.Instr) error {
	const worthSearching = 64 << 10
	if err := c.setShapes(fr.ints, ret.I); err != nil {
		return err
	}
	for i, r := range ret.B {
		if err := c.makeOutput(i, &fr.buffers[r]); err != nil {
			return err
		}
		if c.given {
			continue
		}
		if err := c.fill(&c.outputs[i], fr.buffers[r]); err != nil {
			return err
		}
		if fr.buffers[r].Size >= worthSearching && !slices.Contains(ret.B[i+1:], r) {
			c.set(&fr.buffers[r], nil) // to make room for the next copy
		}
	}
	if err := c.reserveItems(c.outputs, c.export.sequences); err != nil || !c.given {
		return err
	}
	if c.overwritesInput() {
		c.stream.StopCopiesWith(context.Background()) // A cancelled call must not leave a state half replaced.
	}
	for i, r := range ret.B {
		if err := c.fill(&c.outputs[i], fr.buffers[r]); err != nil {
			return err
		}
	}
	lengths := ret.I[len(ret.I)-len(c.export.caches):]
	for i, cache := range c.export.caches {
		if x := &c.outputs[cache.Output]; cache.Axis != format.Fixed && x.Stay {
			length := int(fr.ints[lengths[i]])
			x.Shape[cache.Axis], x.Spare = length, x.Shape[cache.Axis]-length
		}
	}
	return nil
}

// overwritesInput reports whether an output lies in the memory of an input.
func (c *call) overwritesInput() bool {
	for i := range c.outputs {
		for j := range c.inputs {
			if out, in := &c.outputs[i], &c.inputs[j]; mem.Overlap(out.Data, in.Data) || out.Resident != nil && out.Resident == in.Resident {
				return true
			}
		}
	}
	return false
}

// setShapes gives the outputs the sizes in some registers. For one of the caller's own tensors it checks them instead.
func (c *call) setShapes(ints []int64, registers []int32) error {
	var unused []int // which serves all the new shapes
	for i, p := range c.export.outputs {
		x, rank := &c.outputs[i], len(p.Dims)
		sizes := c.sizes[:0]
		for _, r := range registers[:rank] {
			sizes = append(sizes, ints[r])
		}
		if x.DType.Valid() {
			if !slices.EqualFunc(sizes, x.Shape, func(a int64, b int) bool { return a == int64(b) }) {
				return errkind.Errorf(errkind.ErrInvalidInput, "output %q has shape %v, and the tensor given for it has %v", p.Name, sizes, x.Shape)
			}
		} else {
			if x.Shape == nil {
				if unused == nil {
					unused = make([]int, len(registers))
				}
				x.Shape, unused = unused[:rank:rank], unused[rank:]
			}
			for axis, size := range sizes {
				x.Shape[axis] = int(size)
			}
		}
		c.sizes, registers = sizes, registers[rank:]
	}
	return nil
}

// makeOutput gives an output memory for the result in a register, unless it has what it needs.
func (c *call) makeOutput(result int, register **buffer) error {
	b, x := *register, &c.outputs[result]
	isCallers := x.DType.Valid()
	x.DType = c.export.outputs[result].DType
	size, err := sizeIn(b, x)
	switch {
	case err != nil, isCallers:
	case !x.Stay && b.host != nil:
		x.Data, b.host = b.host[:size:size], nil // A second result gets a copy.
	case !x.Stay:
		x.Data, err = c.hostMemory(int64(size))
	case x.Resident == nil, x.Resident.Buffer.Size != size, !c.given && b.resident != x.Resident:
		// In the last case x's memory was a wrong guess, and may hold another result.
		err = c.makeResident(x, int64(size))
	}
	if err != nil || !c.given {
		return err
	}
	// A result that lies in another output's memory must be rescued before that output is written.
	for i := range c.outputs {
		if other := &c.outputs[i]; i != result && (mem.Overlap(other.Data, b.Host) || b.resident != nil && b.resident == other.Resident) {
			return c.duplicate(register)
		}
	}
	return nil
}

// fill copies a result into its output, unless it was computed there.
func (c *call) fill(x *engine.Tensor, b *buffer) error {
	switch {
	case x.Resident == nil:
		return c.stream.Read(x.Data, &b.Buffer)
	case b.resident != x.Resident:
		return c.stream.Copy(&x.Resident.Buffer, &b.Buffer)
	}
	return nil
}
