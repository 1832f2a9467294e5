package onnx

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/pipeline/reference"
	"github.com/tenon/tenon/internal/runtime/engine"
)

const capacity = 16

// A session takes a State and plain calls through the same steps, with a batch of two of which the second is the shorter.
type session struct {
	*testing.T
	function, evaluator *tenon.Function
	state               *tenon.State
	past                []*tenon.Tensor
	length              int
}

func (s *session) feed(tokens int, seed uint64) []*tenon.Tensor {
	return feed{s.length, tokens, []int{0, 2}, seed}.inputs(s.T, s.function)
}

func (s *session) step(tokens int, seed uint64) {
	s.Helper()
	inputs := s.feed(tokens, seed)
	want := must(s.function.Run(s.Context(), slices.Concat(inputs, s.past)...))(s)
	for i, exact := range must(s.evaluator.Run(s.Context(), slices.Concat(inputs, s.past)...))(s) {
		if err := near(want[i], exact); err != nil {
			s.Fatalf("after %d positions, output %d of a plain call is not the reference's: %v", s.length, i, err)
		}
	}
	got := must(s.state.Run(s.Context(), inputs...))(s)
	if err := same(got[0], want[0]); err != nil || len(got) != 1 {
		s.Fatalf("after %d positions, the state gave %d outputs: %v", s.length, len(got), err)
	}
	s.past, s.length = want[1:], s.length+tokens
}

func TestStateGivesWhatPlainCallsDo(t *testing.T) {
	for _, d := range decoders {
		for _, target := range []string{"cpu", "vulkan", "cuda"} {
			t.Run(d.name+"/"+target, func(t *testing.T) { d.holdState(t, target) })
		}
	}
}

func (d decoder) holdState(t *testing.T, target string) {
	var afterDispatch func()
	f := d.load(t, target, func(o *engine.Options) {
		o.Observe, o.Unobserved = func(engine.Dispatch) { afterDispatch() }, func() bool { return afterDispatch == nil }
	})
	s := &session{T: t, function: f, evaluator: must(reference.Load(d.module(t)))(t).Functions()[0], past: d.empty(t, f, 2, capacity)}
	s.state = must(f.NewState(tenon.StateOptions{Capacity: capacity, Batch: 2}))(t)
	defer s.state.Release()
	s.step(5, 1)
	s.step(1, 2)

	fork := *s
	fork.state = must(s.state.Clone())(t)
	defer fork.state.Release()
	early := *s
	s.step(1, 3)
	fork.step(1, 4)
	fork.step(1, 5)
	s.step(1, 6)

	// A step is cancelled after each of its kernels in turn. The sliding cache would evict in it.
	for kernels := 1; ; kernels++ {
		trial := *s
		trial.state = must(s.state.Clone())(t)
		ctx, cancel := context.WithCancel(t.Context())
		left := kernels
		afterDispatch = func() {
			if left--; left == 0 {
				cancel()
			}
		}
		_, err := trial.state.Run(ctx, s.feed(2, 7)...)
		if cancel(); err != nil && !errors.Is(err, context.Canceled) || err == nil && kernels == 1 {
			t.Fatalf("a step that was cancelled after %d kernels gave the error %v", kernels, err)
		}
		if afterDispatch = nil; err != nil {
			trial.step(1, 8)
		}
		if trial.state.Release(); err == nil {
			break
		}
	}

	if err := s.state.Truncate(early.length); d.appends {
		must(0, err)(t)
		*s = early
	} else if !errors.Is(err, tenon.ErrInvalidInput) {
		t.Errorf("cutting back gave the error %v", err)
	}
	s.step(capacity-1-s.length, 9)
	if d.appends || strings.Contains(d.nodes, "TensorScatter") {
		_, err := s.state.Run(t.Context(), s.feed(2, 10)...)
		if !errors.Is(err, tenon.ErrInvalidInput) || d.appends && (!errors.Is(err, tenon.ErrCacheFull) || !strings.Contains(err.Error(), "room for 16 positions, and this call needs 17")) {
			t.Errorf("a step beyond the capacity gave the error %v", err)
		}
	}
	if s.step(1, 11); d.appends && s.state.Len() != capacity {
		t.Errorf("the state has the length %d, want %d", s.state.Len(), capacity)
	}

	must(0, s.state.Reset())(t)
	s.past, s.length = d.empty(t, f, 2, capacity), 0
	s.step(3, 12)
}

func TestStateAllocatesNothing(t *testing.T) {
	for _, d := range decoders {
		if !d.appends && !d.isFixed && d.name != "a recurrence" {
			continue
		}
		t.Run(d.name, func(t *testing.T) {
			const steps = 20
			f := d.load(t, "cpu")
			state := must(f.NewState(tenon.StateOptions{Capacity: 64}))(t)
			defer state.Release()
			var inputs [][]*tenon.Tensor
			for i := range 2 + steps {
				inputs = append(inputs, feed{i, 1, []int{0}, 1}.inputs(t, f))
			}
			ctx, outputs := t.Context(), must(state.Run(t.Context(), inputs[0]...))(t)
			allocations := testing.AllocsPerRun(steps, func() {
				inputs = inputs[1:]
				if err := state.RunInto(ctx, outputs, inputs[0]...); err != nil {
					t.Fatal(err)
				}
			})
			if allocations > 0 {
				t.Errorf("a step makes %v allocations", allocations)
			}
		})
	}
}
