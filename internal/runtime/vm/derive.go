package vm

import (
	"context"
	"fmt"
	"math"

	"github.com/tenon/tenon/internal/format/errkind"
	"github.com/tenon/tenon/internal/runtime/mem"
)

// derive computes the program's derived weights. Their sources go to the device as a call's inputs do, so that they take no
// room there afterwards.
func (m *Machine) derive(constants [][]byte) error {
	if len(m.program.Derived) == 0 {
		return nil
	}
	var sizes []int
	var total int64
	for _, d := range m.program.Derived {
		if total += min(d.Size, math.MaxInt64-total); total > min(m.device.Info().Memory, math.MaxInt/2) {
			return fmt.Errorf("%w: the weights that the module derives as it loads are larger than the device's memory", errkind.ErrOutOfMemory)
		}
		sizes = append(sizes, int(d.Size))
	}
	buffers, err := m.executable.Reserve(sizes)
	if err != nil {
		return fmt.Errorf("cannot get %d bytes for the weights that the module derives as it loads: %w", total, err)
	}
	for _, b := range buffers {
		m.derived = append(m.derived, buffer{Buffer: b, kind: constant})
	}
	stream, err := m.executable.Begin()
	if err != nil {
		return err
	}
	defer stream.End()
	c := &call{Machine: m, ctx: context.Background(), stream: stream}
	defer func() { m.gate.held.Add(-c.reported) }()
	for i, d := range m.program.Derived {
		f := &m.functions[d.Function]
		fr := c.frame(0, f)
		for j, source := range d.Sources {
			fr.buffers[j] = c.newBuffer(input)
			if err := stream.Input(&fr.buffers[j].Buffer, constants[source]); err != nil {
				return err
			}
		}
		fr.buffers[len(d.Sources)] = &m.derived[i]
		if _, err := c.run(f, fr, 0); err != nil {
			return err
		}
		c.releaseAll(fr)
		for _, source := range d.Sources {
			mem.Evict(constants[source])
		}
	}
	return stream.Wait()
}
