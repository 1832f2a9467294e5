package onnx

import (
	"math"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

func resizeOperators() []operator {
	return []operator{
		{"Resize", 10, func(n *node) *tensor { return n.upsample(n.in(1)) }},
		{"Resize", 11, resize},
		{"Upsample", 1, func(n *node) *tensor {
			return n.upsample(n.floats([]float32{1, 1, n.required("height_scale").GetF(), n.required("width_scale").GetF()}))
		}},
		{"Upsample", 7, func(n *node) *tensor { return n.upsample(n.floats(n.required("scales").Floats)) }},
		{"Upsample", 9, func(n *node) *tensor { return n.upsample(n.in(1)) }},
	}
}

// A resampling is how a Resize treats all its axes.
type resampling struct {
	mode, transform, rounding string
	antialias, excludeOutside bool
	cubicA, extrapolation     float64
}

// A stretch is what a Resize does to one axis. The scale is a fraction of F32 scalars, and is applied in two steps,
// so that a position that falls on an element or halfway between two does so exactly.
type stretch struct {
	axis        int
	from, to    dim.Expr
	over, under *tensor
	start, end  *tensor // of the region of interest
	mayKeepSize bool    // the size follows from a scale that is not known to be outside [1, 2)
}

// upsample is Upsample, and Resize in opset 10.
func (n *node) upsample(scales *tensor) *tensor {
	x := n.in(0)
	r := resampling{mode: n.choice("mode", "nearest", "linear", "bilinear"), transform: "asymmetric", rounding: "by_scale"}
	return n.resample(x, r, n.stretchByScales(x, hlo.Range(x.Rank()), scales))
}

func resize(n *node) *tensor {
	x := n.in(0)
	r := resampling{
		mode: n.choice("mode", "nearest", "linear", "cubic"),
		transform: n.choice("coordinate_transformation_mode", "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
			"align_corners", "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"),
		rounding:  n.choice("nearest_mode", "round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
		antialias: n.flag("antialias"), excludeOutside: n.flag("exclude_outside"),
		cubicA: n.float("cubic_coeff_a", -0.75), extrapolation: n.float("extrapolation_value", 0),
	}
	axes := n.axesOrFirst(n.ints("axes"), x.Rank(), x)
	policy := n.choice("keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller")
	given := func(i int) bool { return n.has(i) && n.in(i).Shape.Count() != dim.Zero }
	var stretches []stretch
	switch region, scales, sizes := given(1), given(2), given(3); {
	case scales == sizes:
		n.Failf("exactly one of scales and sizes must be given")
	case r.transform == "tf_crop_and_resize" && !region:
		n.Failf("tf_crop_and_resize needs a region of interest")
	case scales:
		stretches = n.stretchByScales(x, axes, n.in(2))
	default:
		stretches = n.stretchToSizes(x, axes, n.counts(n.in(3)), policy)
	}
	if r.transform == "tf_crop_and_resize" {
		region := n.Reshape(n.Convert(n.in(1), dtype.F32), dim.Static(2*len(axes)))
		for i := range stretches {
			stretches[i].start, stretches[i].end = n.at(region, 0, i), n.at(region, 0, len(axes)+i)
		}
	}
	return n.resample(x, r, stretches)
}

func (n *node) stretchByScales(x *tensor, axes []int, scales *tensor) []stretch {
	scales = n.Reshape(n.Convert(scales, dtype.F32), dim.Static(len(axes)))
	stretches := make([]stretch, len(axes))
	for i, axis := range axes {
		s := stretch{axis: axis, from: x.Shape[axis], over: n.at(scales, 0, i), under: n.Float(dtype.F32, 1)}
		// A scale with few binary digits multiplies a size exactly, and so needs no kernel.
		const unit = 1 << 6
		known := folded(s.over)
		if known != nil && (!(known.Float(0) > 0) || known.Float(0) > maxCount) {
			n.Failf("a scale must be positive and finite, not %v", known.Format(0))
		}
		s.mayKeepSize = known == nil || math.Floor(known.Float(0)) == 1
		if known != nil && math.Mod(known.Float(0)*unit, 1) == 0 {
			s.over, s.to = n.Const(known), s.from.Times(int64(known.Float(0)*unit)).Div(dim.Const(unit))
		} else {
			n.Check(n.lt(n.like(scales, 0), s.over), "a scale is not positive")
			s.to = n.readSize(n.Convert(n.Mul(n.Size(dtype.F32, s.from), s.over), dtype.I64), maxSize)
		}
		stretches[i] = s
	}
	return stretches
}

func (n *node) stretchToSizes(x *tensor, axes []int, sizes dim.Shape, policy string) []stretch {
	n.requireLength("sizes", len(sizes), len(axes))
	var over, under dim.Expr // the one scale of all axes, under a policy
	for i, axis := range axes {
		better := dim.Less(sizes[i].Mul(under), over.Mul(x.Shape[axis]))
		if policy == "not_smaller" {
			better = dim.Not(better)
		}
		if i == 0 {
			over, under = sizes[i], x.Shape[axis]
		} else if policy != "stretch" {
			over, under = n.symbol(dim.Select(better, sizes[i], over)), n.symbol(dim.Select(better, x.Shape[axis], under))
		}
	}
	stretches := make([]stretch, len(axes))
	for i, axis := range axes {
		from, to := x.Shape[axis], sizes[i]
		if policy == "stretch" {
			over, under = to, from
		} else {
			to = n.symbol(from.Mul(over).Times(2).Add(under).Div(dim.Max(under, dim.One).Times(2)))
		}
		stretches[i] = stretch{axis: axis, from: from, to: to, over: n.Size(dtype.F32, over), under: n.Size(dtype.F32, under)}
	}
	return stretches
}

// factor returns the scale if it is known to be a whole number, and otherwise 0.
func (s stretch) factor() int64 {
	if s.over == s.under && s.to == s.from {
		return 1
	}
	if s.from == dim.Zero {
		return 0
	}
	factor, _ := s.to.Div(s.from).Value()
	if s.to != s.from.Times(factor) {
		return 0
	}
	// With a size that is not known, the sizes were given, or else the scale would not have multiplied it exactly.
	if over, under := s.over.Literal(), s.under.Literal(); over != nil && under != nil && over.Float(0) != under.Float(0)*float64(factor) {
		return 0
	}
	if s.over.Literal() == nil && s.from.IsConst() {
		return 0
	}
	return factor
}

// repeats reports whether stretching by a whole factor just repeats each element.
func (r resampling) repeats(factor int64) bool {
	centred := strings.Contains(r.transform, "half_pixel") && r.transform != "tf_half_pixel_for_nn"
	if factor == 1 {
		return centred || r.transform == "asymmetric" || r.transform == "align_corners"
	}
	fromCorner := r.transform == "asymmetric" || r.transform == "tf_half_pixel_for_nn"
	return factor > 1 && r.mode == "nearest" && (centred && strings.HasPrefix(r.rounding, "round") || fromCorner && (r.rounding == "floor" || r.rounding == "by_scale"))
}

// keepsShape returns the condition that scales which are not all 1 leave every size as it was. ONNX Runtime and
// PyTorch then copy the input, where ONNX's reference samples it at the scaled positions.
func (r resampling) keepsShape(stretches []stretch) dim.Expr {
	if r.transform == "tf_crop_and_resize" {
		return dim.Zero
	}
	kept := dim.One
	for _, s := range stretches {
		if !s.mayKeepSize {
			return dim.Zero
		}
		kept = dim.Min(kept, dim.Equal(s.from, s.to))
	}
	return kept
}

func (n *node) resample(x *tensor, r resampling, stretches []stretch) *tensor {
	t, copies := x.DType, r.keepsShape(stretches)
	if copies == dim.One {
		return x
	}
	if r.mode != "nearest" && t != dtype.F64 {
		x = n.Convert(x, dtype.F32)
	}
	// Along the last axis elements are gathered one by one, and along the others in whole rows. So that axis is done while the
	// tensor is at its smallest: first, unless the result is likely to be smaller than the input.
	if !slices.ContainsFunc(stretches, func(s stretch) bool { return !s.from.AtMost(s.to) && (s.to.IsConst() || s.to.AtMost(s.from)) }) {
		stretches = slices.Clone(stretches)
		slices.Reverse(stretches)
	}
	var outside []*tensor
	for _, s := range stretches {
		// The mode for TensorFlow shifts by half an element, which its models do not mean for the batch and channels.
		if factor := s.factor(); factor == 1 && (r.repeats(1) || r.transform == "tf_half_pixel_for_nn") {
			continue
		} else if r.repeats(factor) {
			x = n.Repeat(x, s.axis, dim.Const(factor))
			continue
		}
		position := n.sourcePositions(r, s)
		if copies != dim.Zero {
			position = n.where(n.Size(dtype.Bool, copies), n.arange(dtype.F32, s.to), position)
		}
		if r.mode == "nearest" {
			x = n.Take(x, s.axis, n.Convert(n.nearest(position, r.rounding, s), dtype.I64))
		} else {
			x = n.interpolate(x, r, s, position)
		}
		if r.transform == "tf_crop_and_resize" {
			beyond := n.or(n.negative(position), n.lt(n.Size(dtype.F32, s.from.Plus(-1)), position))
			outside = append(outside, n.along(beyond, s.axis, x.Rank()))
		}
	}
	for _, beyond := range outside {
		x = n.where(beyond, n.like(x, r.extrapolation), x)
	}
	if x.DType != t && t.Is(dtype.Integer) {
		x = n.Map(hlo.RoundEven, x)
	}
	return n.Convert(x, t)
}

// sourcePositions returns where in the input each element of the result lies.
func (n *node) sourcePositions(r resampling, s stretch) *tensor {
	i, from, to := n.arange(dtype.F32, s.to), n.Size(dtype.F32, s.from), n.Size(dtype.F32, s.to)
	unscaled := func(x *tensor) *tensor { return n.Div(n.Mul(x, s.under), s.over) }
	centred := n.plus(unscaled(n.plus(i, 0.5)), -0.5)
	several := n.Size(dtype.Bool, dim.Less(dim.One, s.to))
	last := n.plus(from, -1)
	switch r.transform {
	case "half_pixel_symmetric":
		length := n.Div(n.Mul(from, s.over), s.under) // before it is rounded
		return n.Add(centred, n.Mul(n.times(from, 0.5), n.oneMinus(n.Div(to, length))))
	case "pytorch_half_pixel":
		return n.orZero(several, centred)
	case "align_corners": // ONNX's reference divides by the length before it is rounded, and so misses the last corner.
		return n.orZero(several, n.Div(n.Mul(i, last), n.plus(to, -1)))
	case "asymmetric":
		return unscaled(i)
	case "tf_half_pixel_for_nn":
		return unscaled(n.plus(i, 0.5))
	case "tf_crop_and_resize":
		spaced := n.Add(n.Mul(s.start, last), n.Div(n.Mul(n.Mul(i, n.Sub(s.end, s.start)), last), n.plus(to, -1)))
		return n.where(several, spaced, n.Mul(n.times(n.Add(s.start, s.end), 0.5), last))
	}
	return centred
}

func (n *node) nearest(position *tensor, rounding string, s stretch) *tensor {
	switch rounding {
	case "by_scale": // Before opset 11, shrinking rounded up and enlarging down.
		return n.where(n.lt(s.over, s.under), n.Map(hlo.Ceil, position), n.Map(hlo.Floor, position))
	case "round_prefer_floor":
		return n.Map(hlo.Ceil, n.plus(position, -0.5))
	case "round_prefer_ceil":
		return n.Map(hlo.Floor, n.plus(position, 0.5))
	case "ceil":
		return n.Map(hlo.Ceil, position)
	}
	return n.Map(hlo.Floor, position)
}

// interpolate weighs the elements around each position along one axis.
func (n *node) interpolate(x *tensor, r resampling, s stretch, position *tensor) *tensor {
	radius := dim.One
	if r.mode == "cubic" {
		radius = dim.Const(2)
	}
	narrowing := n.Float(dtype.F32, 1)
	if r.antialias {
		// Shrinking widens the filter.
		narrowing = n.min(n.Div(s.over, s.under), narrowing)
		radius = n.readSize(n.Convert(n.Map(hlo.Ceil, n.Div(n.Size(dtype.F32, radius), narrowing)), dtype.I64), maxSize)
	}
	offsets := n.Sub(n.arange(dtype.F32, radius.Times(2)), n.Size(dtype.F32, radius.Plus(-1)))
	position = n.Unsqueeze(position, 1)
	taps := n.add(n.Map(hlo.Floor, position), offsets) // (position, tap)
	distance := n.Mul(n.Map(hlo.Abs, n.sub(taps, position)), narrowing)
	weights := n.relu(n.oneMinus(distance))
	if r.mode == "cubic" {
		weights = n.cubicWeight(distance, r.cubicA)
	}
	if r.excludeOutside {
		weights = n.orZero(n.and(n.le(n.like(taps, 0), taps), n.lt(taps, n.Size(dtype.F32, s.from))), weights)
	}
	if r.excludeOutside || r.antialias {
		weights = n.Div(weights, n.Reduced(hlo.Add, weights, 1))
	}
	taps, weights = n.Convert(taps, dtype.I64), n.Convert(weights, x.DType)
	if r.antialias {
		near := n.Take(x, s.axis, taps)
		return n.Reduce(hlo.Add, n.Mul(near, n.Broadcast(weights, near.Shape, []int{s.axis, s.axis + 1})), s.axis+1)
	}
	var sum *tensor
	count, _ := radius.Times(2).Value()
	for tap := range int(count) {
		near := n.Take(x, s.axis, n.at(taps, 1, tap))
		sum = n.plusAny(n.Mul(near, n.spread(n.at(weights, 1, tap), near, s.axis)), sum)
	}
	return sum
}

// cubicWeight is Keys' cubic convolution kernel at a distance that is not negative.
func (n *node) cubicWeight(d *tensor, a float64) *tensor {
	near := n.plus(n.Mul(n.plus(n.times(d, a+2), -(a+3)), n.square(d)), 1)
	far := n.times(n.plus(n.Mul(n.plus(n.Mul(n.plus(d, -5), d), 8), d), -4), a)
	return n.where(n.le(d, n.like(d, 1)), near, n.orZero(n.lt(d, n.like(d, 2)), far))
}
