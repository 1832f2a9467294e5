package lower

import (
	"math"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
)

const (
	// maxSeparateTaps bounds the terms that a kernel adds up, and maxTapProducts the products, each of which is a kernel.
	maxSeparateTaps, maxTapProducts = 32, 9
	// minTapChannels is the input channels below which a product without the taps would be too shallow.
	minTapChannels = 8
)

// A tapCosts estimates the cycles of the forms of one convolution. A form that is out of the question takes for ever.
type tapCosts struct {
	axes                    []tapAxis
	sizes                   dim.Estimates
	outputs, depth, columns float64 // the pixels, and what the product has for each
}

func (c tapped) costModel(sizes dim.Estimates) tapCosts {
	count := func(shape dim.Shape) float64 { return float64(sizes.Of(shape.Count())) }
	weights := c.weights().Shape
	return tapCosts{
		c.axes, sizes,
		count(c.args[0].Shape.Pick(c.dot.OwnAxes(0))), count(weights.Pick(c.dot.DepthAxes(1))), count(weights.Pick(c.dot.OwnAxes(1))),
	}
}

// product is bound by its multiply-adds, by the loads of a tile that is one vector wide, or by reading its weights.
func (tapCosts) product(rows, depth, columns float64) float64 {
	const leastVectors = 1.4
	return depth * max(rows*max(math.Ceil(columns/modelLanes), leastVectors)/2, columns*float64(dtype.F32.Size())/weightBytesPerCycle)
}

// terms is the cost of storing the products of some pixels and adding them up. For a few columns that is scalar code.
func (m tapCosts) terms(pixels float64) float64 {
	return pixels * max(1.5*min(m.columns, modelLanes), cyclesPerTransform*m.columns)
}

func (m tapCosts) asColumns(axes []tapAxis) float64 {
	rows, taps := m.outputs, 1.0
	for _, a := range axes {
		rows, taps = rows*float64(m.sizes.Of(a.size))/float64(m.sizes.Of(a.outputs)), taps*float64(a.taps)
	}
	switch {
	case axes == nil:
		return m.product(rows, m.depth, m.columns)
	case taps > maxSeparateTaps || m.depth/taps < minTapChannels:
		return math.Inf(1)
	}
	return m.product(rows, m.depth/taps, m.columns*taps) + m.terms(taps*min(rows, m.outputs))
}

func (m tapCosts) oneByOne() (cycles float64) {
	taps := float64(m.sizes.Of(tapCounts(m.axes).Count()))
	if taps > maxTapProducts || m.depth/taps < minTapChannels {
		return math.Inf(1)
	}
	eachTap(m.axes, func(index []int64) {
		rows := m.outputs
		for i, a := range m.axes {
			_, count := a.overlap(index[i])
			if count == dim.Zero {
				return
			}
			rows *= float64(m.sizes.Of(count)) / float64(m.sizes.Of(a.outputs))
		}
		cycles += m.product(rows, m.depth/taps, m.columns) + m.terms(rows)
	})
	if cycles == 0 {
		return math.Inf(1)
	}
	return cycles
}
