package vulkan

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tenon/tenon/internal/format/spv"
	"github.com/tenon/tenon/internal/runtime/gpu"
	"github.com/tenon/tenon/internal/runtime/hal"
)

const (
	// runLength is how many commands are submitted without waiting for more: the device starts on them while the host
	// goes on, and a loop that reads nothing needs no endless command buffer.
	runLength = 256
	// runsAhead is how many runs the host may be ahead of the device, and so how late a cancelled call ends.
	runsAhead = 3
	// recordings is how many runs a stream can replay.
	recordings = 64

	// Copies to and from the host go in pieces, and wait for the device once they hold maxStaged bytes.
	stagedPiece = 32 << 20
	maxStaged   = 256 << 20

	// maxAddressed is the most bytes of a buffer that a shader reaches, even by its address: drivers may compute offsets in 32 bits.
	maxAddressed = 1 << 32
)

// A stream queues commands in a run, and submits it as one command buffer.
type stream struct {
	*connection
	gpu.Temporaries             // unset if it only copies
	executable      *executable // likewise

	staging   gpu.Pool
	staged    int
	downloads []download

	run     gpu.Run
	replays gpu.Replays[recording]
	running []*recording // oldest first
	// spare is the last recording that replays forgot. Sizes that never repeat, as in decoding, then cost no new object of the driver's.
	spare recording
}

// A download is a Read that has yet to leave its staging memory.
type download struct{ host, staged []byte }

// newStream returns a stream that only copies.
func (c *connection) newStream() *stream {
	s := &stream{connection: c, staging: gpu.Pool{Source: c.source(true)}}
	s.replays = gpu.Replays[recording]{Limit: recordings, Discard: func(r *recording) {
		s.spare.close()
		s.spare = *r
	}}
	return s
}

func (s *stream) Copy(dst, src *hal.Buffer) error {
	s.run.Copy(dst, src, min(dst.Size, src.Size))
	return s.submitIfLong()
}

func (s *stream) Write(dst *hal.Buffer, host []byte) error {
	return s.stage(host, func(staged *hal.Buffer, offset int) {
		copy(staged.Host, host[offset:])
		s.run.Copy(from(dst, offset, staged.Size), staged, staged.Size)
	})
}

func (s *stream) Read(host []byte, src *hal.Buffer) error {
	return s.stage(host, func(staged *hal.Buffer, offset int) {
		s.run.Copy(staged, from(src, offset, staged.Size), staged.Size)
		s.downloads = append(s.downloads, download{host[offset:], staged.Host})
	})
}

// stage calls move with staging memory for each piece of host.
func (s *stream) stage(host []byte, move func(staged *hal.Buffer, offset int)) error {
	for offset := 0; offset < len(host); offset += stagedPiece {
		size := min(len(host)-offset, stagedPiece)
		if s.staged+size > maxStaged {
			if err := s.Wait(); err != nil {
				return err
			}
		}
		var staged hal.Buffer
		if err := s.staging.Alloc(&staged, size); err != nil {
			return err
		}
		s.staged += max(size, s.alignment)
		move(&staged, offset)
	}
	return s.submitIfLong()
}

func (s *stream) Dispatch(ctx context.Context, kernel int, buffers []*hal.Buffer, sizes []int64, work int64) error {
	if err := s.queue(ctx, kernel, buffers, sizes, work); err != nil {
		return err
	}
	return s.submitIfLong()
}

func (s *stream) queue(ctx context.Context, kernel int, buffers []*hal.Buffer, sizes []int64, work int64) error {
	p, err := s.executable.kernels[kernel].pipeline(s.Device)
	if err = cmp.Or(s.explain(err), ctx.Err()); err != nil {
		return err
	}
	if len(p.gathered) > 0 {
		var gathered hal.Buffer
		if err := s.gather(&gathered, p, buffers); err != nil {
			return err
		}
		defer s.Free(&gathered)
		buffers = append(slices.Clip(buffers), &gathered)
	}
	for _, b := range buffers {
		if uint64(b.Size) > maxAddressed {
			return fmt.Errorf("kernel %s needs a buffer of %d bytes, and a shader reaches at most 4 GiB: use smaller tensors", p.name, b.Size)
		}
	}
	for _, o := range p.Bindings {
		if !o.IsBuffer() && o.Role != spv.Gathered {
			continue
		}
		if size := extent(buffers[bufferIndex(o, len(buffers))]).Size; uint64(size) > s.Range {
			return fmt.Errorf("kernel %s needs a buffer of %d bytes, and %s binds at most %d: use smaller tensors, or a device with %s",
				p.name, size, s.Name, s.Range, spv.Addresses)
		}
	}
	s.run.Dispatch(kernel, buffers, sizes, min(work, int64(s.Groups)))
	return nil
}

// bufferIndex returns an operand's place among the n buffers of a command, of which any gathered one is the last.
func bufferIndex(o spv.Operand, n int) int {
	if o.Role == spv.Gathered {
		return n - 1
	}
	return o.Index
}

// gather copies the inputs that share a binding into one temporary, end to end.
func (s *stream) gather(into *hal.Buffer, p *pipeline, buffers []*hal.Buffer) error {
	offset := 0
	for _, i := range p.gathered {
		offset += extent(buffers[i]).Size
	}
	if err := s.Alloc(into, offset); err != nil {
		return err
	}
	offset = 0
	for _, i := range p.gathered {
		s.run.Copy(from(into, offset, buffers[i].Size), buffers[i], buffers[i].Size)
		offset += extent(buffers[i]).Size
	}
	return nil
}

func (s *stream) Time(ctx context.Context, kernel int, buffers []*hal.Buffer, sizes []int64, work int64) (time.Duration, error) {
	if err := s.Wait(); err != nil {
		return 0, err
	}
	if err := s.queue(ctx, kernel, buffers, sizes, work); err != nil {
		return 0, err
	}
	defer s.run.Reset()
	var r recording
	defer r.close()
	err := s.record(&r, true)
	if err == nil {
		err = r.Submit()
	}
	if err == nil {
		err = r.wait()
	}
	if err != nil {
		return 0, s.explain(err)
	}
	return r.Elapsed()
}

func (s *stream) submitIfLong() error {
	if s.run.Len() < runLength {
		return nil
	}
	return s.explain(s.submit())
}

// submit gives the run to the device, in the command buffer that was recorded for its like if there is one.
func (s *stream) submit() error {
	if s.run.Len() == 0 {
		return nil
	}
	defer s.run.Reset()
	r, _ := s.replays.Find(&s.run)
	if r.Commands == nil {
		*r, s.spare = s.spare, recording{}
		if err := s.record(r, false); err != nil {
			r.close()
			return err
		}
	}
	if err := s.finish(max(slices.Index(s.running, r)+1, len(s.running)+1-runsAhead)); err != nil {
		return err
	}
	if err := r.Submit(); err != nil {
		return err
	}
	s.running = append(s.running, r)
	return nil
}

// finish waits for the oldest n runs, and returns the first error.
func (s *stream) finish(n int) (err error) {
	for _, r := range s.running[:n] {
		err = cmp.Or(err, r.wait())
	}
	s.running = slices.Delete(s.running, 0, n)
	return err
}

func (s *stream) Wait() error {
	err := s.submit()
	if err = cmp.Or(err, s.finish(len(s.running))); err == nil {
		for _, d := range s.downloads {
			copy(d.host, d.staged)
		}
	}
	s.unstage()
	return s.explain(err)
}

func (s *stream) unstage() {
	s.downloads, s.staged = slices.Delete(s.downloads, 0, len(s.downloads)), 0
	s.staging.Reset()
}

// reset drops what has not been submitted, and waits for the rest.
func (s *stream) reset() {
	s.run.Reset()
	_ = s.finish(len(s.running)) // The call has failed already.
	s.unstage()
}

func (s *stream) End() {
	s.reset()
	s.Recycle()
}

// Discard frees all that the stream has. One that only copies can still be used.
func (s *stream) Discard() {
	s.reset()
	s.replays.Clear()
	s.spare.close()
	s.DeleteBlocks()
	s.staging.Close()
}
