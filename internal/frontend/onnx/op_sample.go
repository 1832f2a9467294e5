package onnx

import (
	"math"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

func sampleOperators() []operator {
	return []operator{
		{"AffineGrid", 20, inF32(affineGrid)},
		{"Col2Im", 18, col2Im},
		{"DeformConv", 19, inF32(deformConv)},
		{"GridSample", 16, gridSample},
		{"MaxRoiPool", 1, inF32(maxRoiPool)},
		{"RoiAlign", 10, inF32(roiAlign)},
	}
}

// A tap is one of the elements along an axis that a sample is made from. Its weight may be nil, for 1, and so may
// inside, if it always is.
type tap struct{ position, weight, inside *tensor }

// taps returns the elements around some coordinates, and what they weigh under a mode of interpolation.
func (n *node) taps(coordinate *tensor, mode string) []tap {
	// No axis is this long, and the positions must not wrap around.
	toPosition := func(x *tensor) *tensor {
		return n.Convert(n.clamp(x, n.like(x, -(1<<50)), n.like(x, 1<<50)), dtype.I64)
	}
	if mode == "nearest" {
		return []tap{{position: toPosition(n.Map(hlo.RoundEven, coordinate))}}
	}
	floor := n.Map(hlo.Floor, coordinate)
	position, fraction := toPosition(floor), n.Sub(coordinate, floor)
	if !strings.HasSuffix(mode, "cubic") {
		return []tap{{position: position, weight: n.oneMinus(fraction)}, {position: n.plus(position, 1), weight: fraction}}
	}
	var taps []tap
	for offset := -1.0; offset <= 2; offset++ {
		taps = append(taps, tap{position: n.plus(position, offset), weight: n.cubicWeight(n.Map(hlo.Abs, n.plus(fraction, -offset)), -0.75)})
	}
	return taps
}

// zeroOutside marks the taps that fall outside an axis.
func (n *node) zeroOutside(taps []tap, size dim.Expr) []tap {
	for i, t := range taps {
		taps[i].inside = n.and(n.le(n.index(0), t.position), n.lt(t.position, n.Size(dtype.I64, size)))
	}
	return taps
}

// blend combines the weighted elements at every choice of one tap for each axis, which fetch reads.
func (n *node) blend(combine hlo.Op, axes [][]tap, fetch func(positions []*tensor) *tensor, chosen ...*tensor) *tensor {
	if len(axes) == 0 {
		return fetch(chosen)
	}
	var total *tensor
	for _, t := range axes[0] {
		x := n.blend(combine, axes[1:], fetch, append(slices.Clip(chosen), t.position)...)
		if t.weight != nil {
			x = n.mul(x, t.weight)
		}
		if t.inside != nil {
			x = n.orZero(t.inside, x)
		}
		if total != nil {
			x = n.Apply(combine, total, x)
		}
		total = x
	}
	return total
}

// leading returns the index that takes the first axes of a tensor from the result's, and each other from a start.
func leading(count, rank int) hlo.IndexAttr {
	index := make(hlo.IndexAttr, rank)
	for axis := range index {
		if index[axis] = (hlo.Index{Start: hlo.None, Offset: axis}); axis >= count {
			index[axis] = hlo.Index{Start: axis - count, Offset: hlo.None}
		}
	}
	return index
}

func gridSample(n *node) *tensor {
	x := n.atLeast(0, 3)
	spatial, t := x.Rank()-2, x.DType
	grid := n.Widen(n.ranked(1, x.Rank()))
	grid = n.Conform(grid, grid.Shape.With(0, x.Shape[0]).With(spatial+1, dim.Const(spatial)))
	mode := n.choice("mode", "linear", "nearest", "cubic", "bilinear", "bicubic")
	padding, aligned := n.choice("padding_mode", "zeros", "border", "reflection"), n.flag("align_corners")
	if mode != "nearest" {
		if t == dtype.F64 {
			grid = n.Convert(grid, t)
		}
		x = n.Convert(x, grid.DType)
	}
	axes := make([][]tap, spatial)
	for i, size := range x.Shape[2:] {
		unit := n.plus(n.Unsqueeze(n.at(grid, spatial+1, spatial-1-i), 1), 1)
		coordinate := n.times(n.plus(n.Mul(unit, n.Size(unit.DType, size)), -1), 0.5)
		if aligned {
			coordinate = n.Mul(n.times(unit, 0.5), n.Size(unit.DType, size.Plus(-1)))
		}
		switch axes[i] = n.taps(coordinate, mode); padding {
		case "zeros":
			n.zeroOutside(axes[i], size)
		case "reflection":
			for k, t := range axes[i] {
				axes[i][k].position = n.reflect(t.position, size, aligned)
			}
		}
	}
	shape := slices.Concat(x.Shape[:2], grid.Shape[1:spatial+1])
	fetch := func(positions []*tensor) *tensor { return n.Gather(x, shape, leading(2, x.Rank()), positions...) }
	return n.Convert(n.blend(hlo.Add, axes, fetch), t)
}

// reflect folds positions into an axis, about the centres of its end elements or else about their outer edges.
func (n *node) reflect(position *tensor, size dim.Expr, aboutCentres bool) *tensor {
	period, mirror := size.Times(2), size.Times(2).Plus(-1)
	if aboutCentres {
		period = size.Plus(-1).Times(2)
		mirror = period
	}
	position = n.floorMod(position, n.Size(dtype.I64, dim.Max(period, dim.One)))
	return n.min(position, n.Sub(n.Size(dtype.I64, mirror), position))
}

func affineGrid(n *node) *tensor {
	theta, size := n.ranked(0, 3), n.counts(n.in(1))
	if len(size) < 3 {
		n.Failf("the size must have a batch, channels and space, not %v", size)
	}
	space := size[2:]
	rank := len(space) + 2
	theta = n.Conform(theta, dim.Shape{size[0], dim.Const(len(space)), dim.Const(len(space) + 1)})
	column := func(i int) *tensor { return n.Unsqueeze(n.at(theta, 2, i), span(1, rank-1)...) }
	grid := column(len(space))
	for i, count := range space {
		twice, total := n.times(n.arange(theta.DType, count), 2), n.Size(theta.DType, count)
		if n.flag("align_corners") {
			total = n.Size(theta.DType, dim.Max(count.Plus(-1), dim.One))
		} else {
			twice = n.plus(twice, 1)
		}
		grid = n.add(grid, n.mul(n.along(n.plus(n.Div(twice, total), -1), 1+i, rank), column(len(space)-1-i)))
	}
	return grid
}

func col2Im(n *node) *tensor {
	x, image, block := n.ranked(0, 3), n.counts(n.in(1)), n.counts(n.in(2))
	cells := n.Reshape(n.arange(dtype.I64, image.Count()), slices.Concat(ones(2), image))
	places, _ := n.windows(cells, n.index(-1), n.window(cells.Shape, block))
	count := places.Shape[:cells.Rank()].Count()
	places = n.Transpose(n.reshape(places, dim.One, dim.One, count, block.Count()), 0, 1, 3, 2)
	channels := x.Shape[1].Div(block.Count())
	x = n.Conform(n.splitAxis(x, 1, channels, block.Count()), dim.Shape{x.Shape[0], channels, block.Count(), count})
	y := n.Scatter(n.zeros(x.DType, dim.Shape{x.Shape[0], channels, image.Count()}), x, leading(2, 3), n.Add, places)
	return n.splitAxis(y, 2, image...)
}

func deformConv(n *node) *tensor {
	x, weights := n.in(0), n.in(1)
	n.requireKernel(x, weights)
	w, spatial := n.window(x.Shape, weights.Shape[2:]), x.Rank()-2
	batch, channels, count := x.Shape[0], x.Shape[1], w.taps.Count()
	groups, offsetGroups := dim.Const(n.count("group", 1)), dim.Const(n.count("offset_group", 1))
	regular, _ := n.windows(x, n.like(x, 0), w)
	space := regular.Shape[2:x.Rank()]

	// The samples are laid out as (batch, offset group, channel, tap, place).
	shape := dim.Shape{batch, offsetGroups, channels.Div(offsetGroups), count, space.Count()}
	offsets := n.reshape(n.in(2), batch, offsetGroups, dim.One, count, dim.Const(spatial), space.Count())
	axes := make([][]tap, spatial)
	for i := range axes {
		within := n.times(n.flatten(n.Iota(x.DType, w.taps, i)), float64(w.dilations[i]))
		start := n.Sub(n.times(n.flatten(n.Iota(x.DType, space, i)), float64(w.strides[i])), n.Size(x.DType, w.low[2+i]))
		axes[i] = n.zeroOutside(n.taps(n.add(n.add(n.Unsqueeze(within, 1), start), n.at(offsets, 4, i)), "linear"), x.Shape[2+i])
	}
	x = n.splitAxis(x, 1, shape[1:3]...)
	samples := n.blend(hlo.Add, axes, func(positions []*tensor) *tensor { return n.Gather(x, shape, leading(3, x.Rank()), positions...) })
	if mask := n.optional(4); mask != nil {
		samples = n.mul(samples, n.Reshape(mask, shape.With(2, dim.One)))
	}
	outputs, depth := weights.Shape[0], weights.Shape[1].Mul(count)
	y := n.Dot(x.DType, 4, n.reshape(samples, batch, groups, depth, space.Count()), []int{0, 1, 4, 3},
		n.reshape(weights, groups, outputs.Div(groups), depth), []int{1, 2, 4})
	return n.biased(n.Reshape(y, slices.Concat(dim.Shape{batch, outputs}, space)), n.optional(3))
}

// examples returns the positions in a batch that some regions name.
func (n *node) examples(indices *tensor, batch dim.Expr) *tensor {
	indices = n.Convert(indices, dtype.I64)
	n.CheckRange(indices, dim.Zero, batch.Plus(-1), "index {} is outside a batch of {}", batch)
	return indices
}

func roiAlign(n *node) *tensor {
	x, regions := n.ranked(0, 4), n.ranked(1, 2)
	count := regions.Shape[0]
	regions = n.times(n.Conform(regions, dim.Shape{count, dim.Const(4)}), n.float("spatial_scale", 1))
	halfPixel := n.opset >= 16 && n.choice("coordinate_transformation_mode", "half_pixel", "output_half_pixel") == "half_pixel"
	if halfPixel {
		regions = n.plus(regions, -0.5)
	}
	// The samples are laid out as (region, channel, row of bins, column of bins, row in the bin, column in the bin).
	const rank = 6
	shape := dim.Shape{count, x.Shape[1], dim.Const(n.count("output_height", 1)), dim.Const(n.count("output_width", 1)), {}, {}}
	axes, used, total := make([][]tap, 2), n.boolean(true), n.like(x, 1)
	for i := range axes {
		start := n.along(n.at(regions, 1, 1-i), 0, rank)
		extent := n.Sub(n.along(n.at(regions, 1, 3-i), 0, rank), start)
		if !halfPixel {
			extent = n.max(extent, n.like(x, 1))
		}
		bin := n.Div(extent, n.Size(x.DType, shape[2+i]))
		samples := n.relu(n.Map(hlo.Ceil, bin))
		if n.int("sampling_ratio", 0) > 0 {
			samples = n.like(x, float64(n.count("sampling_ratio", 0)))
		}
		most := n.Convert(n.Reduce(hlo.Max, samples, hlo.Range(samples.Rank())...), dtype.I64)
		n.Check(n.le(most, n.index(1<<16)), "a region is far larger than any image")
		shape[4+i] = n.readSize(most, maxSize)
		within := n.along(n.arange(x.DType, shape[4+i]), 4+i, rank)
		coordinate := n.add(n.add(start, n.mul(n.along(n.arange(x.DType, shape[2+i]), 2+i, rank), bin)), n.div(n.mul(n.plus(within, 0.5), bin), samples))
		size := n.Size(x.DType, x.Shape[2+i])
		axes[i] = n.taps(n.clamp(coordinate, n.like(x, 0), n.plus(size, -1)), "linear")
		for k := range axes[i] {
			axes[i][k].inside = n.and(n.le(n.like(x, -1), coordinate), n.le(coordinate, size))
		}
		used, total = n.and(used, n.lt(within, samples)), n.mul(total, samples)
	}
	example := n.along(n.examples(n.Conform(n.in(2), dim.Shape{count}), x.Shape[0]), 0, rank)
	index := hlo.IndexAttr{{Start: 2, Offset: hlo.None}, {Start: hlo.None, Offset: 1}, {Start: 0, Offset: hlo.None}, {Start: 1, Offset: hlo.None}}
	fetch := func(positions []*tensor) *tensor {
		return n.Gather(x, shape, index, positions[0], positions[1], example)
	}
	if total.Rank() > 0 {
		total = n.Squeeze(total, 4, 5)
	}
	if n.choice("mode", "avg", "max") == "max" {
		y := n.Reduce(hlo.Max, n.where(used, n.blend(hlo.Max, axes, fetch), n.like(x, math.Inf(-1))), 4, 5)
		return n.orZero(n.lt(n.like(x, 0), total), y)
	}
	return n.div(n.Reduce(hlo.Add, n.orZero(used, n.blend(hlo.Add, axes, fetch)), 4, 5), n.max(total, n.like(x, 1)))
}

func maxRoiPool(n *node) *tensor {
	x, regions := n.ranked(0, 4), n.ranked(1, 2)
	regions = n.Conform(regions, regions.Shape.With(1, dim.Const(5)))
	n.required("pooled_shape")
	y, filled := n.Take(x, 0, n.examples(n.at(regions, 1, 0), x.Shape[0])), n.boolean(true)
	regions = n.Map(hlo.RoundAway, n.times(regions, n.float("spatial_scale", 1)))
	for i, bins := range n.perAxis("pooled_shape", 2, 1) {
		// Each axis in turn is pooled along a fifth.
		axis := 2 + i
		start := n.along(n.at(regions, 1, 2-i), 0, 5)
		extent := n.max(n.plus(n.Sub(n.along(n.at(regions, 1, 4-i), 0, 5), start), 1), n.like(x, 1))
		size, bin := n.Div(extent, n.like(x, float64(bins))), n.along(n.arange(x.DType, dim.Const(bins)), axis, 5)
		from, to := n.add(start, n.Map(hlo.Floor, n.mul(bin, size))), n.add(start, n.Map(hlo.Ceil, n.mul(n.plus(bin, 1), size)))
		position := n.arange(x.DType, x.Shape[axis])
		inside := n.and(n.le(from, position), n.lt(position, to))
		y = n.Reduce(hlo.Max, n.where(inside, n.Unsqueeze(n.moveAxis(y, axis, 3), axis), n.like(x, math.Inf(-1))), 4)
		filled = n.and(filled, n.Reduce(hlo.Or, inside, 4))
	}
	return n.orZero(filled, y)
}
