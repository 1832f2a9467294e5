package compiler_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tenon/tenon"
)

var soakTime = flag.Duration("soak", 2*time.Second, "how long TestSoak lasts")

const soakWidth = 32

// rotations multiplies its rows by a matrix and adds 1, so many times.
const rotations = `
func.func @main(%x: tensor<?x32xf32>, %w: tensor<32x32xf32>, %n: tensor<i32>) -> tensor<?x32xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %unit = stablehlo.constant dense<1.0> : tensor<f32>
  %r:2 = stablehlo.while(%i = %zero, %v = %x) : tensor<i32>, tensor<?x32xf32>
  cond {
    %more = stablehlo.compare LT, %i, %n, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %turned = stablehlo.dot_general %v, %w, contracting_dims = [1] x [0] : (tensor<?x32xf32>, tensor<32x32xf32>) -> tensor<?x32xf32>
    %raised = chlo.broadcast_add %turned, %unit : (tensor<?x32xf32>, tensor<f32>) -> tensor<?x32xf32>
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next, %raised : tensor<i32>, tensor<?x32xf32>
  }
  return %r#1 : tensor<?x32xf32>
}`

// A soak is goroutines that call one module, which is closed and replaced under them.
type soak struct {
	path   string
	file   []byte
	rotate *tenon.Tensor // moves each element of a row one place to the right
	module atomic.Pointer[tenon.Module]

	right, cancelled, closed, loads atomic.Int64
}

// TestSoak takes its length from -soak. Results must be exact, and what the process holds must level off.
func TestSoak(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	s := &soak{path: filepath.Join(t.TempDir(), "soak.tenon")}
	s.file = compile(t, write(t, filepath.Join(t.TempDir(), "soak.mlir"), rotations), host)
	write(t, s.path, string(s.file))
	matrix := make([]float32, soakWidth*soakWidth)
	for row := range soakWidth {
		matrix[row*soakWidth+(row+1)%soakWidth] = 1
	}
	s.rotate = must(tenon.NewTensor(matrix, soakWidth, soakWidth))(t)

	const rounds, warming = 10, 3
	var level holdings
	for round := range rounds {
		s.round(t, uint64(round), *soakTime/rounds)
		now := measureHoldings(t)
		t.Logf("%d right, %d cancelled, %d closed, %d loads: %+v", s.right.Load(), s.cancelled.Load(), s.closed.Load(), s.loads.Load(), now)
		if round < warming {
			level = holdings{max(level.resident, now.resident), max(level.mappings, now.mappings), max(level.goroutines, now.goroutines)}
		} else if now.resident > level.resident+16<<20 || now.mappings > level.mappings+64 || now.goroutines > level.goroutines+8 {
			t.Fatalf("the process holds %+v, and held %+v at first", now, level)
		}
	}
}

type holdings struct{ resident, mappings, goroutines int }

func measureHoldings(t *testing.T) holdings {
	t.Helper()
	return holdings{residentBytes(t), bytes.Count(must(os.ReadFile("/proc/self/maps"))(t), []byte("\n")), runtime.NumGoroutine()}
}

// round lasts for the duration, and until some calls have come right however busy the machine is.
func (s *soak) round(t *testing.T, seed uint64, duration time.Duration) {
	t.Helper()
	end, enough := time.Now().Add(duration), s.right.Load()+20
	goesOn := func() bool { return !t.Failed() && (time.Now().Before(end) || s.right.Load() < enough) }
	random := rand.New(rand.NewPCG(seed, 0))
	s.replace(t, random)
	var callers sync.WaitGroup
	for caller := range uint64(6) {
		callers.Go(func() {
			for random := rand.New(rand.NewPCG(seed, 1+caller)); goesOn(); {
				if err := s.call(t.Context(), random); err != nil {
					t.Error(err)
				}
			}
		})
	}
	for goesOn() {
		time.Sleep(time.Duration(random.Int64N(int64(20 * time.Millisecond))))
		s.replace(t, random)
	}
	callers.Wait()
}

// replace loads the module anew, and closes the one that calls may be in.
func (s *soak) replace(t *testing.T, random *rand.Rand) {
	t.Helper()
	threads := tenon.WithThreads(random.IntN(4))
	open := func() (*tenon.Module, error) { return tenon.Load(s.file, threads) }
	if s.loads.Add(1)%2 == 0 {
		open = func() (*tenon.Module, error) { return tenon.Open(s.path, threads) }
	}
	if old := s.module.Swap(must(open())(t)); old != nil {
		if err := old.Close(); err != nil {
			t.Error(err)
		}
	}
}

func (s *soak) call(ctx context.Context, random *rand.Rand) (err error) {
	m := s.module.Load()
	rows, steps, first := random.IntN(1<<random.IntN(14)), random.IntN(12), random.IntN(1000)
	values := make([]float32, rows*soakWidth)
	for i := range values {
		values[i] = float32(first + i)
	}
	x, _ := tenon.NewTensor(values, rows, soakWidth)
	n, _ := tenon.NewTensor([]int32{int32(steps)})
	if random.IntN(3) == 0 {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, time.Duration(random.Int64N(int64(time.Millisecond))))
		defer cancel()
	}
	outputs := []*tenon.Tensor{x} // RunInto overwrites its input.
	if random.IntN(4) == 0 {
		err = m.Functions()[0].RunInto(ctx, outputs, x, s.rotate, n)
	} else {
		outputs, err = m.Run(ctx, x, s.rotate, n)
	}
	switch {
	case errors.Is(err, tenon.ErrClosed):
		s.closed.Add(1)
		return nil
	case err != nil && errors.Is(err, ctx.Err()):
		s.cancelled.Add(1)
		return nil
	case err != nil:
		return err
	}
	got, err := tenon.Values[float32](outputs[0])
	if err != nil || len(got) != rows*soakWidth {
		return errors.Join(err, fmt.Errorf("%d rows gave %v", rows, outputs[0]))
	}
	for i, y := range got {
		from := i - i%soakWidth + (i+soakWidth-steps)%soakWidth
		if want := float32(first + from + steps); y != want {
			return fmt.Errorf("element %d of %v is %v after %d steps, want %v", i, outputs[0], y, steps, want)
		}
	}
	s.right.Add(1)
	return nil
}
