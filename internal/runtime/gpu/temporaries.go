package gpu

import (
	"context"
	"errors"
	"math"

	"github.com/tenon/tenon/internal/format/errkind"
	"github.com/tenon/tenon/internal/runtime/hal"
	"github.com/tenon/tenon/internal/runtime/idle"
)

// Temporaries is the part of a hal.Stream that is the same on every GPU: the buffers of one call. A driver embeds it,
// and adds the copies and dispatches.
type Temporaries struct {
	idle.Usage
	executable *Executable
	stream     idle.Stream // that embeds it
	pool       Pool
	budget     int64
	live, peak int64 // the bytes in buffers: now, and at most in this call
}

// NewTemporaries returns the Temporaries for s, a stream of e, to embed.
func (e *Executable) NewTemporaries(s idle.Stream) Temporaries {
	return Temporaries{executable: e, stream: s, pool: Pool{Source: e.source}, budget: math.MaxInt64}
}

// SetBudget implements hal.Stream. It takes effect when the pool would next grow.
func (t *Temporaries) SetBudget(bytes int64) { t.budget = bytes }

// StopCopiesWith implements hal.Stream. It does nothing: a copy that a GPU has begun cannot be stopped.
func (t *Temporaries) StopCopiesWith(context.Context) {}

// Alloc implements hal.Stream.
func (t *Temporaries) Alloc(b *hal.Buffer, size int) error {
	if !t.pool.take(b, size) {
		if err := t.grow(b, size); err != nil {
			return err
		}
	}
	t.live += int64(size)
	t.peak = max(t.peak, t.live)
	return nil
}

// grow allocates a buffer that fits in no block. A tensor that grows at each step of a loop leaves a trail of empty
// blocks that are too small. They can go only when the device has caught up, so they stay until their memory is needed.
func (t *Temporaries) grow(b *hal.Buffer, size int) error {
	if t.pool.size+int64(t.pool.generous(size)) <= t.budget {
		if err := t.pool.Alloc(b, size); !errors.Is(err, errkind.ErrOutOfMemory) {
			return err
		}
	}
	if t.pool.size > 0 {
		if err := t.stream.Wait(); err != nil {
			return err
		}
		t.pool.drop(anyBlock)
	}
	return t.executable.alloc(&t.pool, b, size)
}

// Input implements hal.Stream.
func (t *Temporaries) Input(b *hal.Buffer, host []byte) error {
	if err := t.Alloc(b, len(host)); err != nil {
		return err
	}
	return t.stream.Write(b, host)
}

// Output implements hal.Stream.
func (t *Temporaries) Output(b *hal.Buffer, host []byte) error { return t.Alloc(b, len(host)) }

// Free implements hal.Stream.
func (t *Temporaries) Free(b *hal.Buffer) {
	t.live -= int64(b.Size)
	t.pool.Free(b)
}

// Recycle is the last step of a stream's End, once the device has finished. It frees every buffer, and gives the stream
// back to its executable.
func (t *Temporaries) Recycle() {
	t.pool.Reset()
	needed := t.peak
	t.live, t.peak, t.budget = 0, 0, math.MaxInt64
	t.executable.idle.Put(t.stream, needed)
}

// DeleteBlocks gives the memory back to the device, once that has finished.
func (t *Temporaries) DeleteBlocks() { t.pool.Close() }
