package formula

import (
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

func TestVerify(t *testing.T) {
	for want, spoil := range map[string]func(b *Builder, r *Region){
		"":                  func(*Builder, *Region) {},
		"no loop binds":     func(_ *Builder, r *Region) { r.Loops = nil },
		"stores i32 in f32": func(b *Builder, r *Region) { r.Body = b.Convert(dtype.I32, r.Body) },
		"it mixes":          func(b *Builder, r *Region) { r.Body.Args[1] = b.Int(dtype.I32, 1) },
		"reads the output":  func(b *Builder, r *Region) { r.Body = b.Load(r.Output(), dim.Zero) },
		"has no product":    func(_ *Builder, r *Region) { r.Kind = Contraction },
	} {
		b, shape := new(Builder), dim.Static(8)
		i := b.Var(shape[0])
		load := func(id int) *Node {
			return b.Load(&Tensor{ID: id, Type: hlo.Type{DType: dtype.F32, Shape: shape}, Order: []int{0}}, i)
		}
		r := &Region{Kind: Map, Loops: []dim.Expr{i}, Body: b.Apply(hlo.Add, dtype.F32, load(0), load(1)), Target: load(2)}
		spoil(b, r)
		if err := r.Verify(); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
