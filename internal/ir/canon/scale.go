package canon

import (
	"math"
	"slices"

	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// A Scale is a constant that is broadcast to some axes.
type Scale struct {
	Factors *hlo.Value
	Axes    []int
}

// AsScale matches a broadcast constant. It takes only moderate factors, with which weights neither overflow nor vanish.
func AsScale(v *hlo.Value) (Scale, bool) {
	if v.Op != hlo.Broadcast || v.Args[0].Op != hlo.Const || !v.Args[0].Shape.Equal(v.Shape.Pick(v.Axes())) {
		return Scale{}, false
	}
	factors := v.Args[0].Literal()
	for i := range factors.Len() {
		if f := math.Abs(factors.Float(i)); !(f > 0x1p-24 && f < 0x1p24) {
			return Scale{}, false
		}
	}
	return Scale{v.Args[0], v.Axes()}, true
}

// Reshaped returns the scale that does to a tensor in one shape what s does to it in another.
func (s Scale) Reshaped(b *hlo.Builder, from, to dim.Shape) (Scale, bool) {
	var covered, axes []int
	for _, g := range dim.Groups(from, to) {
		if slices.ContainsFunc(g.From, func(axis int) bool { return slices.Contains(s.Axes, axis) }) {
			covered, axes = append(covered, g.From...), append(axes, g.To...)
		}
	}
	if _, static := to.Pick(axes).Ints(); !static || !slices.Equal(covered, s.Axes) {
		return Scale{}, false
	}
	return Scale{b.Reshape(s.Factors, to.Pick(axes)), axes}, true
}
