package tenon

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/format/errkind"
	"github.com/tenon/tenon/internal/runtime/engine"
	"github.com/tenon/tenon/internal/runtime/hal"
)

// A slot is one tensor of a State.
type slot struct {
	plan
	now Tensor
	// next is what a call makes. Unless the slot is replaced, it has the memory of now.
	next engine.Tensor
}

// target returns the output to give to a call.
func (s *slot) target() engine.Tensor {
	if s.kind != replaced && s.next.Resident == nil {
		s.next.Resident = s.now.array.Resident
	}
	return engine.Tensor{Shape: s.next.Shape, Resident: s.next.Resident, Stay: true}
}

// receive takes what a call has made of the target, and says whether the next call can have it.
func (s *slot) receive(x engine.Tensor, capacity int) error {
	if old := s.next.Resident; old != nil && old != x.Resident && old != s.now.array.Resident {
		old.Release()
	}
	switch s.next, s.next.Stay = x, false; {
	case !engine.Fits(&x, &s.param):
		return errkind.Errorf(errkind.ErrInvalidInput, "the call gave %s for the state %q, which must be %s", typeText(DType(x.DType), x.Shape), s.param.Name, s.param.Type())
	case s.axis != none && capacity > 0 && x.Shape[s.axis] > capacity:
		err := errkind.Errorf(errkind.ErrInvalidInput, "the cache is full: it has room for %d positions, and this call needs %d", capacity, x.Shape[s.axis])
		return errkind.Mark(errkind.ErrCacheFull, err)
	}
	return nil
}

// advance makes what the slot has received its content.
func (s *slot) advance() {
	s.now.array, s.next = s.next, s.now.array
	if s.kind == replaced {
		return
	}
	if s.next.Resident != s.now.array.Resident {
		s.next.Resident.Release()
	}
	s.next.Resident = nil
}

func (s *slot) length() int {
	if s.axis == none {
		return 0
	}
	return s.now.array.Shape[s.axis]
}

func (s *slot) truncate(length int) {
	dropped := max(s.length()-length, 0)
	s.now.array.Shape[s.axis] -= dropped
	s.now.array.Spare += dropped
}

// start gives a slot that has no memory its first content.
func (s *slot) start(device hal.Device) error {
	return s.allocate(device, engine.Tensor{DType: s.param.DType, Shape: s.shape, Spare: s.spare})
}

// allocate gives the slot zeros of the type of x.
func (s *slot) allocate(device hal.Device, x engine.Tensor) (err error) {
	shape := slices.Clone(x.Shape)
	if s.kind == appended {
		shape[s.axis] += x.Spare
	}
	size, ok := engine.ByteSize(x.DType, shape)
	if !ok {
		return fmt.Errorf("%w: the state %q of %s is too large", ErrOutOfMemory, s.param.Name, typeText(DType(x.DType), shape))
	}
	if x.Resident, err = engine.NewZeros(device, size); err != nil {
		return err
	}
	x.Shape = slices.Clone(x.Shape)
	s.now.array, s.next = x, engine.Tensor{Shape: make([]int, len(shape))}
	return nil
}

func (s *slot) clone() (slot, error) {
	c, from := slot{plan: s.plan}, s.now.array.Resident
	if !from.Hold() {
		return c, errReleased
	}
	defer from.Drop()
	if err := c.allocate(from.Device, s.now.array); err != nil {
		return c, err
	}
	// Each head of a cache has its filled positions and then its spare ones.
	filled, stride := from.Buffer.Size, from.Buffer.Size
	if x := &s.now.array; s.kind == appended {
		position := x.DType.Bytes(count(x.Shape[s.axis+1:]))
		filled, stride = s.length()*position, (s.length()+x.Spare)*position
	}
	err := c.now.array.Resident.CopyRows(from, filled, stride)
	if err != nil {
		c.release()
	}
	return c, err
}

func (s *slot) release() {
	if s.now.Release(); s.next.Resident != nil {
		s.next.Resident.Release()
	}
}

// A slotKind says what a call does to a slot's memory.
type slotKind uint8

const (
	replaced slotKind = iota // it fills a second buffer, and the two then change places
	updated                  // it writes some entries, at positions that other inputs give
	appended                 // it writes entries after those that are filled
)

// none is the axis of a slot that does not grow.
const none = format.Fixed
