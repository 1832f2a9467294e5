package vulkan

import (
	"fmt"
	"sync"

	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/runtime/gpu"
	"github.com/tenon/tenon/internal/runtime/hal"
	"github.com/tenon/tenon/internal/runtime/mem"
)

type executable struct {
	*connection
	owner     *device
	kernels   []kernel
	weights   gpu.Pool
	constants []hal.Buffer

	mu   sync.Mutex
	idle []*stream
}

func (d *device) Load(program *format.Program, constants [][]byte, _ hal.Options) (hal.Executable, error) {
	variant, err := d.Choose(program.Variants)
	if err != nil {
		return nil, err
	}
	c, err := d.acquire()
	if err != nil {
		return nil, err
	}
	e := &executable{connection: c, owner: d, kernels: make([]kernel, len(program.Kernels)), weights: c.newPool(false)}
	for _, shader := range variant.Executables {
		for _, i := range shader.Kernels {
			e.kernels[i].Kernel, e.kernels[i].code = program.Kernels[i], shader.Code
		}
	}
	if err := e.upload(constants); err != nil {
		_ = e.Close()
		return nil, fmt.Errorf("cannot upload the weights: %w", err)
	}
	return e, nil
}

func (e *executable) upload(constants [][]byte) error {
	e.constants = make([]hal.Buffer, len(constants))
	room := func(data []byte) int { return mem.RoundUp(max(len(data), 1), e.alignment) }
	var left int64
	for _, data := range constants {
		left += int64(room(data))
	}

	// A stream of its own, so that the staging memory goes afterwards.
	s := e.newStream(nil)
	defer s.close()
	for i, data := range constants {
		e.weights.MinBlock, left = int(min(left, weightsBlock)), left-int64(room(data))
		if err := e.weights.Alloc(&e.constants[i], len(data)); err != nil {
			return err
		}
		if err := s.Write(&e.constants[i], data); err != nil {
			return err
		}
	}
	return s.Wait()
}

func (e *executable) Reserve(sizes []int) ([]hal.Buffer, error) {
	buffers := make([]hal.Buffer, len(sizes))
	for i, size := range sizes {
		if err := e.weights.Alloc(&buffers[i], size); err != nil {
			return nil, err
		}
	}
	return buffers, nil
}

func (e *executable) Constant(ordinal int) hal.Buffer { return e.constants[ordinal] }

// Begin takes the stream that ended last, which has the memory and the recordings for a call like that one.
func (e *executable) Begin() (hal.Stream, error) {
	if err := e.alive(); err != nil {
		return nil, err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if last := len(e.idle) - 1; last >= 0 {
		s := e.idle[last]
		e.idle = e.idle[:last]
		return s, nil
	}
	return e.newStream(e), nil
}

func (e *executable) recycle(s *stream) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.idle = append(e.idle, s)
}

func (e *executable) Close() error {
	for _, s := range e.idle {
		s.close()
	}
	for i := range e.kernels {
		if p := e.kernels[i].compiled.Load(); p != nil {
			p.Close()
		}
	}
	e.weights.Close()
	e.heap.Trim()
	e.owner.release()
	return nil
}
