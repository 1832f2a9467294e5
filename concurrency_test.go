package tenon_test

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tenon/tenon"
)

// A fault that these tests look for shows as a test that never ends.

func TestImportsMayWaitForEachOther(t *testing.T) {
	useProcessors(t, 2)
	const callers = 100
	var arrived, finished sync.WaitGroup
	arrived.Add(callers)
	m := load(t, delegator(), importing(func(_ context.Context, x *tenon.Tensor) (*tenon.Tensor, error) {
		arrived.Done()
		arrived.Wait()
		return x, nil
	}))
	for i := range int32(callers) {
		finished.Go(func() {
			if out, err := m.Run(t.Context(), ints(i)); err != nil {
				t.Error(err)
			} else {
				wantInts(t, out[0], i)
			}
		})
	}
	finished.Wait()
}

func TestAnImportMayCallItsOwnModule(t *testing.T) {
	useProcessors(t, 2)
	var m *tenon.Module
	m = load(t, delegator(), importing(func(_ context.Context, x *tenon.Tensor) (*tenon.Tensor, error) {
		values, _ := tenon.Values[int32](x)
		if len(values) == 1 {
			return x, nil
		}
		out, err := m.Run(context.WithoutCancel(t.Context()), ints(values[1:]...))
		if err != nil {
			return nil, err
		}
		return out[0], nil
	}))
	var finished sync.WaitGroup
	for i := range int32(20) {
		finished.Go(func() {
			if out, err := m.Run(t.Context(), ints(append(make([]int32, 10), i)...)); err != nil {
				t.Error(err)
			} else {
				wantInts(t, out[0], i)
			}
		})
	}
	finished.Wait()
}

func TestAnImportMayEndItsGoroutine(t *testing.T) {
	useProcessors(t, 2)
	var exit atomic.Bool
	m := load(t, delegator(), importing(func(_ context.Context, x *tenon.Tensor) (*tenon.Tensor, error) {
		if exit.Load() {
			runtime.Goexit() // as t.Fatal does
		}
		return x, nil
	}))
	exit.Store(true)
	var finished sync.WaitGroup
	for range 10 {
		finished.Go(func() { t.Error(m.Run(t.Context(), ints(1))) })
	}
	finished.Wait()
	exit.Store(false)
	wantInts(t, must(m.Run(t.Context(), ints(1)))(t)[0], 1)
}

func TestShortCallsPassEndlessOnes(t *testing.T) {
	useProcessors(t, 2)
	m := load(t, counter(1))
	ctx, cancel := context.WithCancel(t.Context())
	var started, finished sync.WaitGroup
	for range 4 {
		started.Add(1)
		finished.Go(func() {
			started.Done()
			if _, err := m.Run(ctx, ints(1), steps(1<<62)); !errors.Is(err, context.Canceled) {
				t.Errorf("an endless call ended with %v", err)
			}
		})
	}
	started.Wait()
	for range 10 {
		runtime.Gosched()
		wantInts(t, must(m.Run(t.Context(), ints(1), steps(2)))(t)[0], 3)
	}
	cancel()
	finished.Wait()
}
