package kernel

import (
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/dtype"
)

func TestVerify(t *testing.T) {
	for want, build := range map[string]func(b *Builder, in, out *Memory){
		"": func(b *Builder, in, out *Memory) {
			b.For(b.Index(0), b.Size(0), 1, func(i *Value) { b.Store(out, i, b.Load(in, i, 4, nil), nil) })
		},
		"is used where it is not defined": func(b *Builder, in, out *Memory) {
			var x *Value
			b.For(b.Index(0), b.Size(0), 1, func(i *Value) { x = b.Load(in, i, 1, nil) })
			b.Store(out, b.Index(0), x, nil)
		},
		"is read-only": func(b *Builder, in, out *Memory) {
			b.Store(out, b.Index(0), b.Load(in, b.Index(1), 1, nil), nil)
			out.ReadOnly = true
		},
		"its operands are not": func(b *Builder, in, _ *Memory) {
			b.Load(in, b.Index(0), 4, nil).Abs().Type.Lanes = 8
		},
	} {
		b := NewBuilder("k", Features{})
		build(b, b.Buffer(dtype.F32, true), b.Buffer(dtype.F32, false))
		if err := b.Finish().Verify(); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
