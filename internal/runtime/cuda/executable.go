package cuda

import (
	"bytes"
	"fmt"
	"sync"

	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/runtime/hal"
)

type executable struct {
	*device
	modules   []handle
	kernels   []kernel
	weights   pool
	constants []hal.Buffer

	mu   sync.Mutex
	idle []*stream // the last is taken first, since it has the graphs of the latest calls
}

type kernel struct {
	function handle
	threads  uint32 // in a block
}

func (d *device) Load(program *format.Program, constants [][]byte, _ hal.Options) (hal.Executable, error) {
	variant, err := d.Choose(program.Variants)
	if err != nil {
		return nil, err
	}
	e := &executable{
		device: d, kernels: make([]kernel, len(program.Kernels)), weights: d.newPool(), constants: make([]hal.Buffer, len(constants)),
	}
	if err = d.do(func() error { return e.assemble(program, variant) }); err == nil {
		err = d.transfer(func(q *queue) error { return e.upload(q, constants) })
	}
	if err != nil {
		_ = e.Close()
		return nil, err
	}
	return e, nil
}

func (e *executable) assemble(program *format.Program, variant *format.Variant) error {
	for _, file := range variant.Executables {
		module, err := loadModule(file.Code)
		if err != nil {
			return err
		}
		e.modules = append(e.modules, module)
		for _, i := range file.Kernels {
			k, declared := &e.kernels[i], program.Kernels[i]
			if err := cu.ModuleGetFunction(&k.function, module, cString(declared.Name)).check("finding the CUDA kernel " + declared.Name); err != nil {
				return err
			}
			if k.threads = blockSize(file.Code, declared.Name); k.threads == 0 || declared.Buffers+declared.Sizes > format.MaxCUDAParams {
				return fmt.Errorf("the module is invalid: the CUDA kernel %s has no block size, or too many parameters", declared.Name)
			}
		}
	}
	return nil
}

// blockSize returns the number of threads that a kernel's PTX requires, or 0. The driver has no way to ask that.
func blockSize(ptx []byte, name string) (threads uint32) {
	_, entry, _ := bytes.Cut(ptx, []byte(".entry "+name+"("))
	head, _, _ := bytes.Cut(entry, []byte("{"))
	_, directive, _ := bytes.Cut(head, []byte(".reqntid"))
	_, _ = fmt.Sscanf(string(directive), "%d", &threads)
	return threads
}

func (e *executable) upload(q *queue, constants [][]byte) error {
	for i, data := range constants {
		if data == nil {
			continue
		}
		if err := e.allocIn(e.weights, &e.constants[i], len(data)); err != nil {
			return err
		}
		if err := q.upload(addressOf(&e.constants[i]), data); err != nil {
			return err
		}
	}
	return nil
}

// allocIn allocates from a pool. If the device is full, it frees the memory that is only kept for reuse, and tries again.
func (e *executable) allocIn(p pool, b *hal.Buffer, size int) error {
	if err := p.Alloc(b, size); !outOfMemory(err) {
		return err
	}
	e.trim()
	return p.Alloc(b, size)
}

func (e *executable) trim() {
	e.mu.Lock()
	idle := e.idle
	e.idle = nil
	e.mu.Unlock()
	for _, s := range idle {
		s.close()
	}
	e.heap.Trim()
}

func (e *executable) Reserve(sizes []int) ([]hal.Buffer, error) {
	buffers := make([]hal.Buffer, len(sizes))
	for i, size := range sizes {
		if err := e.allocIn(e.weights, &buffers[i], size); err != nil {
			return nil, err
		}
	}
	return buffers, nil
}

func (e *executable) Constant(ordinal int) hal.Buffer { return e.constants[ordinal] }

func (e *executable) Begin() (hal.Stream, error) {
	e.mu.Lock()
	if n := len(e.idle); n > 0 {
		defer e.mu.Unlock()
		s := e.idle[n-1]
		e.idle = e.idle[:n-1]
		return s, nil
	}
	e.mu.Unlock()
	return newStream(e)
}

func (e *executable) recycle(s *stream) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.idle = append(e.idle, s)
}

func (e *executable) Close() error {
	e.trim()
	e.weights.Close()
	e.destroy(func() {
		for _, module := range e.modules {
			cu.ModuleUnload(module)
		}
	})
	e.modules = nil
	return nil
}
