package vm

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

const testSlots = 2

// newGate returns a gate that must end up empty. The tests run on a fake clock, on which a deadlock is a failure.
func newGate(t *testing.T) *gate {
	t.Helper()
	g, before := new(gate), runtime.GOMAXPROCS(testSlots)
	t.Cleanup(func() {
		time.Sleep(time.Second)
		runtime.GOMAXPROCS(before)
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.taken != 0 || g.inside != 0 || g.held.Load() != 0 || g.watching || !g.arriving.empty() || !g.resuming.empty() {
			t.Errorf("%d slots are taken, %d calls are inside with %d bytes, and watching is %v", g.taken, g.inside, g.held.Load(), g.watching)
		}
	})
	return g
}

// through runs body as a call that holds so many bytes.
func through(ctx context.Context, g *gate, bytes int64, body func(ticket)) error {
	t, err := g.enter(ctx)
	if err == nil {
		g.held.Add(bytes)
		body(t)
		g.leave(t, bytes)
	}
	return err
}

// occupy starts n calls that last until stop.
func occupy(t *testing.T, g *gate, n int, body func(context.Context, ticket)) (stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	var calls sync.WaitGroup
	for range n {
		calls.Go(func() { _ = through(ctx, g, 0, func(t ticket) { body(ctx, t) }) })
	}
	synctest.Wait()
	return func() { cancel(); calls.Wait() }
}

func endless(ctx context.Context, _ ticket) { <-ctx.Done() }

func TestCallsAreAdmittedInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t)
		stopFirst, stopSecond := occupy(t, g, 1, endless), occupy(t, g, 1, endless)
		defer stopSecond()
		var order []int
		for i := range 5 {
			go func() { _ = through(t.Context(), g, 0, func(ticket) { order = append(order, i) }) }()
			synctest.Wait()
		}
		if len(order) > 0 {
			t.Errorf("calls %v did not wait", order)
		}
		stopFirst()
		if synctest.Wait(); !slices.Equal(order, []int{0, 1, 2, 3, 4}) {
			t.Errorf("the order was %v", order)
		}
	})
}

func TestAWaitingCallEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t)
		defer occupy(t, g, testSlots, endless)()
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		if err := through(ctx, g, 0, func(ticket) { t.Error("it was admitted") }); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	})
}

func TestEndlessCallsShutNobodyOut(t *testing.T) {
	for name, c := range map[string]struct {
		calls  int
		after  time.Duration // when the short call comes
		within time.Duration
	}{
		"at once":        {testSlots, 0, 100 * time.Millisecond},
		"later":          {testSlots, time.Second, 0},
		"behind a crowd": {2000, 0, 100 * time.Millisecond},
	} {
		synctest.Test(t, func(t *testing.T) {
			g := newGate(t)
			defer occupy(t, g, c.calls, endless)()
			time.Sleep(c.after)
			start := time.Now()
			if err := through(t.Context(), g, 0, func(ticket) {}); err != nil || time.Since(start) > c.within {
				t.Errorf("%s: a short call waited %v: %v", name, time.Since(start), err)
			}
		})
	}
}

func TestEveryEndlessCallGetsIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t)
		var started atomic.Int32
		defer occupy(t, g, 64, func(ctx context.Context, _ ticket) { started.Add(1); <-ctx.Done() })()
		if time.Sleep(5 * time.Second); started.Load() != 64 {
			t.Errorf("%d of 64 have started", started.Load())
		}
	})
}

// Calls that are in and out of imports always have one waiting to resume, ahead of the new ones.
func TestEndlessImportsShutNobodyOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t)
		defer occupy(t, g, 3*testSlots, func(ctx context.Context, call ticket) {
			for ctx.Err() == nil {
				g.pause(call)
				time.Sleep(time.Microsecond)
				_ = g.resume(ctx, call)
				time.Sleep(time.Millisecond)
			}
		})()
		time.Sleep(5 * time.Millisecond)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := through(ctx, g, 0, func(ticket) {}); err != nil {
			t.Error(err)
		}
	})
}

// The calls share the processors, so each that is let in slows the others, and makes them look more like endless ones.
func TestLongCallsTakeBoundedMemory(t *testing.T) {
	const step = 10 * time.Millisecond
	for _, c := range []struct {
		work      time.Duration
		megabytes int64
		most      int32
	}{{20 * time.Millisecond, 10, testSlots}, {time.Second, 500, testSlots}, {time.Second, 50, 10}} {
		synctest.Test(t, func(t *testing.T) {
			g := newGate(t)
			var running atomic.Int32
			var calls sync.WaitGroup
			for range 300 {
				calls.Go(func() {
					_ = through(t.Context(), g, c.megabytes<<20, func(ticket) {
						if n := running.Add(1); n > c.most {
							t.Errorf("%d calls of %v and %d MB run at once, want at most %d", n, c.work, c.megabytes, c.most)
						}
						for range c.work / step {
							time.Sleep(step * time.Duration(max(running.Load(), testSlots)) / testSlots)
						}
						running.Add(-1)
					})
				})
			}
			calls.Wait()
		})
	}
}

func TestTheGateKeepsCountThroughCancellations(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t)
		var calls sync.WaitGroup
		for seed := range uint64(500) {
			calls.Go(func() {
				random := rand.New(rand.NewPCG(seed, 0))
				while := func() time.Duration { return time.Duration(random.IntN(1<<random.IntN(10))) * time.Millisecond }
				ctx, cancel := context.WithTimeout(t.Context(), 20*while())
				defer cancel()
				_ = through(ctx, g, 1<<20, func(call ticket) {
					for err := error(nil); err == nil && random.IntN(3) > 0; time.Sleep(while()) {
						g.pause(call)
						time.Sleep(while())
						err = g.resume(ctx, call)
					}
				})
			})
		}
		calls.Wait()
	})
}
