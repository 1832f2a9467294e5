package vm

import (
	"slices"

	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/runtime/engine"
	"github.com/tenon/tenon/internal/runtime/mem"
)

// receive puts the call's inputs into the registers of an export's frame.
func (c *call) receive(fr *frame) (err error) {
	sizes := fr.ints
	for i, x := range c.inputs {
		if x.Resident != nil {
			fr.buffers[i] = c.residentInput(x.Resident, fr.buffers[:i])
		} else if fr.buffers[i], err = c.hostInput(i); err != nil {
			return err
		}
		for axis, size := range x.Shape {
			sizes[axis] = int64(size)
		}
		for _, cache := range c.export.caches {
			if cache.Input == i && cache.Axis != format.Fixed {
				sizes[cache.Axis] += int64(x.Spare)
			}
		}
		sizes = sizes[len(x.Shape):]
	}
	for _, cache := range c.export.caches {
		if sizes[0], sizes[1] = 0, 0; cache.Axis != format.Fixed {
			sizes[0] = int64(c.inputs[cache.Input].Shape[cache.Axis])
		}
		if b := fr.buffers[cache.Input]; b.kind == loan && b.result == cache.Output {
			sizes[1] = 1
		}
		sizes = sizes[2:]
	}
	return nil
}

// hostInput returns the buffer of an input in host memory. One that is also an output will be overwritten anyway, so the
// program may update it in place, unless another input lies there too.
func (c *call) hostInput(i int) (*buffer, error) {
	data, result := c.inputs[i].Data, -1
	overlaps := func(x engine.Tensor) bool { return mem.Overlap(x.Data, data) }
	if c.given {
		result = slices.IndexFunc(c.outputs, overlaps)
	}
	if result < 0 || mem.Address(c.outputs[result].Data) != mem.Address(data) || len(c.outputs[result].Data) != len(data) ||
		slices.ContainsFunc(c.inputs[:i], overlaps) || slices.ContainsFunc(c.inputs[i+1:], overlaps) {
		b := c.newBuffer(input)
		return b, c.stream.Input(&b.Buffer, data)
	}
	b := c.lendHost(result)
	if err := c.stream.Output(&b.Buffer, data); err != nil {
		return nil, err
	}
	return b, c.stream.Write(&b.Buffer, data)
}
