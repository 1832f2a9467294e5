package calibrate

import (
	"cmp"
	"fmt"
	"slices"
	"sort"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// rankingSamples bounds the samples that run once for every layer.
const rankingSamples = 16

// keepSensitive leaves in F32 as few of the most sensitive layers as bring the error within its bound.
func (c *calibration) keepSensitive() error {
	ranked, count, err := c.rank()
	if err != nil {
		return err
	}
	for _, f := range c.funcs[1:] {
		ranked = append(ranked, c.plan.Layers(f)...)
	}
	// The count is an estimate, from a module that fuses and rounds in other ways than the real one.
	for step := 1; ; count, step = count+step, 2*step {
		c.plan.Kept, c.Kept = map[*hlo.Value]bool{}, nil
		for _, v := range ranked[:min(count, len(ranked))] {
			c.plan.Kept[v], c.Kept = true, append(c.Kept, v.Loc)
		}
		if err := c.measure(); err != nil || Worst(c.Accuracy) <= c.MaxError {
			return err
		} else if count >= len(ranked) {
			return fmt.Errorf("the error is %.2g with every layer in f32, from rounding alone: give a bound above that", Worst(c.Accuracy))
		}
	}
}

// rank orders the layers of the first function by the error that each causes alone, and finds how many of them must be kept.
func (c *calibration) rank() (ranked []*hlo.Value, count int, err error) {
	layers := c.plan.Layers(c.funcs[0])
	m, err := c.load("", append([]*hlo.Func{c.plan.Switched(c.funcs[0])}, c.funcs[1:]...)...)
	if err != nil {
		return nil, 0, err
	}
	defer m.Close()
	errorWith := func(lowered []*hlo.Value, samples int) float64 {
		on := make([]bool, len(layers))
		for i, v := range layers {
			on[i] = slices.Contains(lowered, v)
		}
		switches, failure := tenon.NewTensor(on, len(on))
		var outputs []Accuracy
		if err = cmp.Or(err, failure); err == nil {
			outputs, err = c.compare(m, samples, switches)
		}
		return Worst(outputs)
	}
	alone := map[*hlo.Value]float64{}
	for i, v := range layers {
		alone[v] = errorWith(layers[i:i+1], rankingSamples)
	}
	ranked = slices.SortedStableFunc(slices.Values(layers), func(a, b *hlo.Value) int { return cmp.Compare(alone[b], alone[a]) })
	count = sort.Search(len(ranked), func(kept int) bool { return errorWith(ranked[kept:], len(c.inputs)) <= c.MaxError })
	return ranked, max(count, 1), err
}
