package main

import (
	"context"
	"errors"
	"time"

	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/runtime/cpu"
	"github.com/tenon/tenon/internal/runtime/cpu/sharing"
	"github.com/tenon/tenon/internal/runtime/hal"
)

// A trace is the times within a call.
type trace struct {
	dispatches []dispatch
	between    time.Duration // all that is not in a dispatch
}

type dispatch struct {
	kernel  string
	threads int
	parts   []time.Duration
}

var errVaries = errors.New("the module's dispatches differ from call to call")

// A recorder is the CPU, with each dispatch cut for some number of threads and timed part by part.
type recorder struct {
	hal.Device
	threads    int
	dispatches []dispatch
	spent      time.Duration // on those, with the recording
}

// installRecorder puts a recorder in the place of the CPU.
func installRecorder() (*recorder, error) {
	device, err := hal.Find("cpu")
	if err != nil {
		return nil, err
	}
	r := &recorder{Device: device, threads: 1}
	hal.Register("cpu", func() ([]hal.Device, error) { return []hal.Device{r}, nil })
	return r, nil
}

// record makes a call, and keeps in best the least of each time so far, which is the one with the least noise.
func (r *recorder) record(best *trace, threads int, call func() error) error {
	r.threads, r.dispatches, r.spent = threads, nil, 0
	start := time.Now()
	if err := call(); err != nil {
		return err
	}
	between := time.Since(start) - r.spent
	if best.dispatches == nil {
		*best = trace{r.dispatches, between}
	}
	if len(best.dispatches) != len(r.dispatches) {
		return errVaries
	}
	best.between = min(best.between, between)
	for i, d := range best.dispatches {
		if len(d.parts) != len(r.dispatches[i].parts) {
			return errVaries
		}
		for part, took := range r.dispatches[i].parts {
			d.parts[part] = min(d.parts[part], took)
		}
	}
	return nil
}

func (r *recorder) Load(program *format.Program, constants [][]byte, options hal.Options) (hal.Executable, error) {
	e, err := r.Device.Load(program, constants, options)
	return executable{e, r, program}, err
}

type executable struct {
	hal.Executable
	recorder *recorder
	program  *format.Program
}

func (e executable) Begin() (hal.Stream, error) {
	s, err := e.Executable.Begin()
	return stream{s, e.recorder, e.program}, err
}

type stream struct {
	hal.Stream
	recorder *recorder
	program  *format.Program
}

func (s stream) Dispatch(_ context.Context, kernel int, buffers []*hal.Buffer, sizes []int64, work int64) error {
	r, start := s.recorder, time.Now()
	threads := sharing.Threads(work, r.threads)
	parts := cpu.TimeParts(s.Stream, kernel, buffers, sizes, sharing.Parts(work, threads))
	r.dispatches = append(r.dispatches, dispatch{s.program.Kernels[kernel].Name, threads, parts})
	r.spent += time.Since(start)
	return nil
}
