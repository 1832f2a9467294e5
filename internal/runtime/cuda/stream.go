package cuda

import (
	"cmp"
	"context"
	"time"

	"github.com/tenon/tenon/internal/runtime/gpu"
	"github.com/tenon/tenon/internal/runtime/hal"
	"github.com/tenon/tenon/internal/runtime/idle"
)

// A stream gathers dispatches into a run, which it gives to the driver when a copy or a wait must follow it.
type stream struct {
	gpu.Temporaries
	*device
	queue      *queue
	run        gpu.Run
	launcher   *launcher
	start, end handle // events, once a kernel has been timed
}

// longestRun keeps the device from idling while the host gathers a long loop.
const longestRun = 512

func (e *executable) newStream() (idle.Stream, error) {
	s := &stream{device: e.device, launcher: newLauncher(e.kernels)}
	s.Temporaries = e.NewTemporaries(s)
	err := e.do(func() (err error) {
		s.queue, err = newQueue()
		return err
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (s *stream) Discard() {
	s.destroy(func() {
		s.launcher.graphs.Clear()
		for _, event := range []handle{s.start, s.end} {
			if event != 0 {
				cu.EventDestroy_v2(event)
			}
		}
		s.queue.close()
		s.DeleteBlocks()
	})
}

// afterRun launches the run, and then calls f with the context current.
func (s *stream) afterRun(f func() error) error {
	return s.do(func() error {
		if s.run.Len() > 0 {
			defer s.run.Reset()
			if err := s.launcher.replay(&s.run, s.queue.stream()); err != nil {
				return err
			}
		}
		return f()
	})
}

func (s *stream) Copy(dst, src *hal.Buffer) error {
	if dst.Size == 0 {
		return nil
	}
	return s.afterRun(func() error {
		return cu.MemcpyDtoDAsync_v2(addressOf(dst), addressOf(src), uintptr(dst.Size), s.queue.stream()).check("copying on a CUDA device")
	})
}

func (s *stream) Read(host []byte, src *hal.Buffer) error {
	return s.afterRun(func() error { return s.queue.download(host, addressOf(src)) })
}

func (s *stream) Write(dst *hal.Buffer, host []byte) error {
	return s.afterRun(func() error { return s.queue.upload(addressOf(dst), host) })
}

func (s *stream) Dispatch(_ context.Context, kernel int, buffers []*hal.Buffer, sizes []int64, work int64) error {
	if s.run.Dispatch(kernel, buffers, sizes, work); s.run.Len() < longestRun {
		return nil
	}
	return s.afterRun(func() error { return nil })
}

func (s *stream) Time(_ context.Context, kernel int, buffers []*hal.Buffer, sizes []int64, work int64) (time.Duration, error) {
	const doing = "timing a CUDA kernel"
	var run gpu.Run
	run.Dispatch(kernel, buffers, sizes, work)
	var milliseconds float32
	err := s.afterRun(func() error {
		for _, event := range []*handle{&s.start, &s.end} {
			if *event == 0 {
				if err := cu.EventCreate(event, 0).check(doing); err != nil {
					return err
				}
			}
		}
		return cmp.Or(
			cu.EventRecord(s.start, s.queue.stream()).check(doing),
			s.launcher.launch(&run, s.queue.stream()),
			cu.EventRecord(s.end, s.queue.stream()).check(doing),
			s.queue.wait(),
			cu.EventElapsedTime(&milliseconds, s.start, s.end).check(doing),
		)
	})
	return time.Duration(float64(milliseconds) * float64(time.Millisecond)), err
}

func (s *stream) Wait() error { return s.afterRun(s.queue.wait) }

func (s *stream) End() {
	s.run.Reset()
	s.queue.dropReads()
	if s.queue.busy {
		_ = s.Wait() // The call has already failed.
	}
	s.Recycle()
}
