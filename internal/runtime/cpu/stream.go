package cpu

import (
	"context"
	"math"
	"time"

	"github.com/tenon/tenon/internal/runtime/hal"
	"github.com/tenon/tenon/internal/runtime/idle"
	"github.com/tenon/tenon/internal/runtime/mem"
)

// A stream does each piece of work at once. Kernels use the caller's inputs and outputs where they lie.
type stream struct {
	*executable
	idle.Usage
	arena  arena
	team   *team
	copies context.Context // whose end stops a copy
}

// notInArena is the Block of a buffer that has nothing to free.
const notInArena = -1

// nothing is where empty buffers point, so that a kernel is never given a null or dangling pointer.
var nothing [alignment]byte

func outside(host []byte) hal.Buffer {
	if len(host) == 0 {
		host = nothing[:0]
	}
	return hal.Buffer{Size: len(host), Host: host, Block: notInArena}
}

func (s *stream) Alloc(b *hal.Buffer, size int) (err error) {
	if size == 0 {
		*b = outside(nil)
		return nil
	}
	if b.Block, b.Offset, err = s.arena.alloc(size); err != nil {
		return err
	}
	b.Size, b.Host = size, s.arena.blocks[b.Block].memory[b.Offset:][:size]
	return nil
}

func (s *stream) Input(b *hal.Buffer, host []byte) error {
	*b = outside(host)
	return nil
}

func (s *stream) Output(b *hal.Buffer, host []byte) error { return s.Input(b, host) }

func (s *stream) Free(b *hal.Buffer) {
	if b.Block != notInArena {
		s.arena.free(b.Block, b.Offset, b.Size)
	}
}

func (s *stream) SetBudget(bytes int64) { s.arena.setBudget(int(min(bytes, math.MaxInt))) }

func (s *stream) StopCopiesWith(ctx context.Context) { s.copies = ctx }

func (s *stream) Copy(dst, src *hal.Buffer) error { return s.Write(dst, src.Host) }

func (s *stream) Read(host []byte, src *hal.Buffer) error { return mem.Copy(s.copies, host, src.Host) }

func (s *stream) Write(dst *hal.Buffer, host []byte) error { return mem.Copy(s.copies, dst.Host, host) }

// prepare sets the team's job. It passes bare addresses: the VM's registers keep the memory alive, and Go's heap does not move.
func (s *stream) prepare(kernel int, buffers []*hal.Buffer, sizes []int64) *job {
	job := &s.team.job
	job.entry, job.buffers, job.sizes = s.kernels[kernel], job.buffers[:0], sizes
	for _, b := range buffers {
		job.buffers = append(job.buffers, mem.Address(b.Host))
	}
	return job
}

func (s *stream) Dispatch(ctx context.Context, kernel int, buffers []*hal.Buffer, sizes []int64, work int64) error {
	s.prepare(kernel, buffers, sizes)
	return s.team.run(ctx, work)
}

func (s *stream) Time(ctx context.Context, kernel int, buffers []*hal.Buffer, sizes []int64, work int64) (time.Duration, error) {
	start := time.Now()
	err := s.Dispatch(ctx, kernel, buffers, sizes, work)
	return time.Since(start), err
}

func (s *stream) Wait() error { return nil }

func (s *stream) End() {
	s.team.end()
	s.copies = nil
	needed := s.arena.peak
	s.arena.reset()
	s.idle.Put(s, int64(needed))
}

func (s *stream) Discard() {
	s.arena.unmap()
	putStack(s.team.stack)
}

// TimeParts does a dispatch on the calling thread, cut into so many parts, and returns how long each took. The stream is one
// of this package's. It is for tools that study how work divides.
func TimeParts(of hal.Stream, kernel int, buffers []*hal.Buffer, sizes []int64, parts int) []time.Duration {
	s, _ := of.(*stream)
	job := s.prepare(kernel, buffers, sizes)
	job.parts = parts
	times := make([]time.Duration, parts)
	for part := range times {
		start := time.Now()
		job.call(part, s.team.stack)
		times[part] = time.Since(start)
	}
	return times
}
