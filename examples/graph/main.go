// Graph prices a million European call options by the Black-Scholes formula, with a graph that Tenon fuses into one kernel and
// with the plain Go loop, and prints the time of each on one thread.
//
//	go run ./examples/graph
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"math"
	"math/rand/v2"
	"os"
	"time"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/graph"
)

const rate, volatility = 0.02, 0.3

// price is the formula on tensors.
func price(spot, strike, years graph.Value) graph.Value {
	normal := func(x graph.Value) graph.Value { return x.Div(math.Sqrt2).Erf().Add(1).Div(2) }
	spread := years.Sqrt().Mul(volatility)
	d := spot.Div(strike).Log().Add(years.Mul(rate + volatility*volatility/2)).Div(spread)
	return spot.Mul(normal(d)).Sub(strike.Mul(years.Mul(-rate).Exp()).Mul(normal(d.Sub(spread))))
}

// priceOne is the formula on numbers.
func priceOne(spot, strike, years float64) float64 {
	normal := func(x float64) float64 { return (math.Erf(x/math.Sqrt2) + 1) / 2 }
	spread := math.Sqrt(years) * volatility
	d := (math.Log(spot/strike) + years*(rate+volatility*volatility/2)) / spread
	return spot*normal(d) - strike*math.Exp(years*-rate)*normal(d-spread)
}

func main() {
	if err := run(context.Background(), 1_000_000, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, n int, out io.Writer) error {
	start := time.Now()
	g := graph.New()
	input := func(name string) graph.Value { return g.Input(name, tenon.Float32, "n") }
	g.Output("price", price(input("spot"), input("strike"), input("years")))
	m, err := g.Compile(ctx, tenon.WithThreads(1))
	if err != nil {
		return err
	}
	defer m.Close()
	fmt.Fprintf(out, "ready in   %8.2f ms\n", milliseconds(time.Since(start)))

	spot, strike, years := uniform(n, 50, 150), uniform(n, 50, 150), uniform(n, 0.1, 5)
	fused, plain := make([]float32, n), make([]float32, n)
	var tensors []*tenon.Tensor
	for _, values := range [][]float32{fused, spot, strike, years} {
		t, err := tenon.NewTensor(values, n)
		if err != nil {
			return err
		}
		tensors = append(tensors, t)
	}
	tenonTime := fastest(func() { err = m.Functions()[0].RunInto(ctx, tensors[:1], tensors[1:]...) })
	if err != nil {
		return err
	}
	goTime := fastest(func() {
		for i := range plain {
			plain[i] = float32(priceOne(float64(spot[i]), float64(strike[i]), float64(years[i])))
		}
	})
	var worst float64
	for i := range plain {
		worst = max(worst, math.Abs(float64(fused[i]-plain[i])))
	}
	fmt.Fprintf(out, "Go loop    %8.2f ms\n", milliseconds(goTime))
	fmt.Fprintf(out, "graph      %8.2f ms, %.1f times as fast\n", milliseconds(tenonTime), float64(goTime)/float64(tenonTime))
	fmt.Fprintf(out, "the prices differ by at most %.2g\n", worst)
	return nil
}

func uniform(n int, lo, hi float32) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = lo + (hi-lo)*rand.Float32()
	}
	return values
}

func fastest(work func()) time.Duration {
	best := time.Duration(math.MaxInt64)
	for range 5 {
		start := time.Now()
		work()
		best = min(best, time.Since(start))
	}
	return best
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
