package vulkan

import (
	"fmt"

	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/runtime/gpu"
	"github.com/tenon/tenon/internal/runtime/hal"
	"github.com/tenon/tenon/internal/runtime/idle"
)

type executable struct {
	*gpu.Executable
	*connection
	owner   *device
	kernels []kernel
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
	e := &executable{connection: c, owner: d, kernels: make([]kernel, len(program.Kernels))}
	e.Executable = gpu.NewExecutable(c.source(false), c.heap, e.newCallStream)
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

// upload has a stream of its own, so that the staging memory goes afterwards.
func (e *executable) upload(constants [][]byte) error {
	s := e.newStream()
	defer s.Discard()
	if err := e.LoadConstants(constants, s.Write); err != nil {
		return err
	}
	return s.Wait()
}

func (e *executable) newCallStream() (idle.Stream, error) {
	s := e.newStream()
	s.executable, s.Temporaries = e, e.NewTemporaries(s)
	return s, nil
}

func (e *executable) Begin() (hal.Stream, error) {
	if err := e.alive(); err != nil {
		return nil, err
	}
	return e.Executable.Begin()
}

func (e *executable) Close() error {
	e.Executable.Close()
	for i := range e.kernels {
		if p := e.kernels[i].compiled.Load(); p != nil {
			p.Close()
		}
	}
	e.owner.release()
	return nil
}
