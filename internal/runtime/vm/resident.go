package vm

import (
	"slices"

	"github.com/tenon/tenon/internal/runtime/engine"
)

// lend returns a buffer for the device memory of one of the call's outputs, which the program may write.
func (c *call) lend(result int) *buffer {
	b := c.newBuffer(loan)
	b.resident, b.result, c.lent[result] = c.outputs[result].Resident, result, true
	b.Buffer = b.resident.Buffer
	return b
}

// residentInput returns the buffer of an input that is on the device, given those of the inputs before it. One that is
// also an output will be overwritten anyway, so the program may update it in place.
func (c *call) residentInput(r *engine.Resident, earlier []*buffer) *buffer {
	if i := slices.IndexFunc(earlier, func(b *buffer) bool { return b.resident == r }); i >= 0 {
		return share(earlier[i])
	}
	if result := slices.IndexFunc(c.outputs, func(x engine.Tensor) bool { return x.Resident == r }); result >= 0 {
		return c.lend(result)
	}
	b := c.newBuffer(input)
	b.Buffer, b.resident = r.Buffer, r
	return b
}

// makeResident gives an output that is to stay on the device new memory.
func (c *call) makeResident(x *engine.Tensor, size int64) error {
	if err := c.reserveOutside(size); err != nil {
		return err
	}
	r, err := engine.NewResident(c.device, int(size))
	if err == nil {
		x.Resident, c.made = r, append(c.made, r)
	}
	return err
}

// releaseMade frees the device memory that the call made, except for the results given. The stream has ended.
func (c *call) releaseMade(results []engine.Tensor) {
	for _, r := range c.made {
		if !slices.ContainsFunc(results, func(x engine.Tensor) bool { return x.Resident == r }) {
			r.Release()
		}
	}
	clear(c.made)
	c.made = c.made[:0]
}
