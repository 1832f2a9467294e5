package simplify

import (
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/canon"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

func TestUnrollLoops(t *testing.T) {
	type values = []*hlo.Value
	square := func(b *hlo.Builder, x *hlo.Value) *hlo.Value { return b.Mul(x, x) }
	const kept = -1
	for name, c := range map[string]struct {
		counter            dtype.Type
		start, end, stride int64
		step               func(*hlo.Builder, *hlo.Value) *hlo.Value
		copies             int
	}{
		"five steps":             {dtype.I32, 0, 5, 1, square, 5},
		"a stride":               {dtype.I64, 2, 9, 3, square, 3},
		"no steps":               {dtype.I32, 4, 4, 1, square, 0},
		"many steps":             {dtype.I32, 0, 1000, 1, square, kept},
		"no progress":            {dtype.I32, 0, 5, 0, square, kept},
		"a counter that wraps":   {dtype.U8, 0, 250, 200, square, kept},
		"an end beyond int64":    {dtype.U64, 0, -1, 1, square, kept},
		"a costly function":      {dtype.I32, 0, 5, 1, func(b *hlo.Builder, x *hlo.Value) *hlo.Value { return b.Map(hlo.Exp, x) }, kept},
		"an op that cannot fuse": {dtype.I32, 0, 5, 1, func(b *hlo.Builder, x *hlo.Value) *hlo.Value { return b.Prefix(hlo.Add, x, 0) }, kept},
	} {
		b := hlo.NewBuilder("main", canon.Rule)
		x := b.Param(hlo.Type{DType: dtype.F32, Shape: dim.Shape{n}})
		results := b.While(values{b.Int(c.counter, c.start), x},
			func(v values) *hlo.Value { return b.Map(hlo.Lt, v[0], b.Int(c.counter, c.end)) },
			func(v values) values { return values{b.Add(v[0], b.Int(c.counter, c.stride)), c.step(b, v[1])} })
		got := ops(UnrollLoops(b.Finish(results[1])))
		if c.copies == kept && !strings.Contains(got, "while") || c.copies != kept && got != strings.TrimSpace(strings.Repeat("mul ", c.copies)) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}
