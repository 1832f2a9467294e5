package gpu

import (
	"bytes"
	"errors"
	"math"
	"testing"

	"github.com/tenon/tenon/internal/format/errkind"
	"github.com/tenon/tenon/internal/runtime/hal"
	"github.com/tenon/tenon/internal/runtime/idle"
)

// A stream is what a driver adds to Temporaries, for a card whose memory the host can address.
type stream struct {
	Temporaries
	unimplemented
	waits int
}

type unimplemented struct{ hal.Stream }

func (s *stream) Write(dst *hal.Buffer, host []byte) error { copy(dst.Host, host); return nil }
func (s *stream) Wait() error                              { s.waits++; return nil }
func (s *stream) End()                                     { s.Recycle() }
func (s *stream) Discard()                                 { s.DeleteBlocks() }

func (c *card) executable() (e *Executable) {
	e = NewExecutable(c.source(), NewHeap(c.source()), func() (idle.Stream, error) {
		s := new(stream)
		s.Temporaries = e.NewTemporaries(s)
		return s, nil
	})
	return e
}

func begin(t *testing.T, e *Executable) *stream {
	t.Helper()
	s, err := e.Begin()
	if err != nil {
		t.Fatal(err)
	}
	return s.(*stream)
}

func TestConstantsShareABlockOfTheirOwnSize(t *testing.T) {
	const memory = 1 << 20
	c := &card{free: memory}
	e, constants := c.executable(), [][]byte{{1, 2}, nil, bytes.Repeat([]byte{3}, 5000)}
	if err := e.LoadConstants(constants, new(stream).Write); err != nil || c.made != 1 || memory-c.free != 256+256+5120 {
		t.Fatalf("they took %d bytes in %d blocks: %v", memory-c.free, c.made, err)
	}
	for i, want := range constants {
		if got := e.Constant(i).Host; !bytes.Equal(got, want) {
			t.Errorf("constant %d is %v", i, got)
		}
	}
	if e.Close(); c.free != memory {
		t.Errorf("%d bytes are left", memory-c.free)
	}
}

func TestAGrowingTensorKeepsToTheBudgetOrTheCard(t *testing.T) {
	const largest, enough, plenty = 100_000, 300_000, 10 << 20
	for _, test := range []struct{ memory, budget, most int }{{plenty, enough, enough}, {enough, math.MaxInt, enough}, {plenty, math.MaxInt, plenty}} {
		c := &card{free: test.memory}
		s := begin(t, c.executable())
		s.SetBudget(int64(test.budget))
		var state, next hal.Buffer
		for size := 1000; size <= largest; size += 1000 {
			if err := s.Input(&next, make([]byte, size)); err != nil || test.memory-c.free > test.most {
				t.Fatalf("%+v: at %d bytes, the stream has %d: %v", test, size, test.memory-c.free, err)
			}
			if size > 1000 {
				s.Free(&state)
			}
			state = next
		}
		if waited := s.waits > 0; waited != (test.most == enough) {
			t.Errorf("%+v: it waited for the device %d times", test, s.waits)
		}
	}
}

func TestIdleStreamsGiveUpTheirMemory(t *testing.T) {
	const memory = 40 << 20
	c := &card{free: memory}
	e := c.executable()
	defer e.Close()
	first, second := begin(t, e), begin(t, e)
	if err := errors.Join(first.Alloc(new(hal.Buffer), 30<<20), second.Alloc(new(hal.Buffer), 30<<20)); !errors.Is(err, errkind.ErrOutOfMemory) {
		t.Errorf("with both streams busy, got %v", err)
	}
	first.End()
	if err := second.Alloc(new(hal.Buffer), 30<<20); err != nil {
		t.Errorf("with the other stream idle, got %v", err)
	}
	second.End()
	for range e.idle.Calls {
		begin(t, e).End()
	}
	if c.free != memory {
		t.Errorf("after a spell of small calls, %d bytes are kept", memory-c.free)
	}
}
