package quantize

import (
	"math"
	"slices"

	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
)

// An equaliser evens out the ranges of a layer's channels, after SmoothQuant. Each channel of the activations has its centre
// taken off and is divided by its factor, and the weights and the bias make up for that. The zero value changes nothing.
type equaliser struct{ centres, factors []float64 }

func (e equaliser) centre(channel int) float64 {
	if e.centres == nil {
		return 0
	}
	return e.centres[channel]
}

func (e equaliser) factor(channel int) float64 {
	if e.factors == nil {
		return 1
	}
	return e.factors[channel]
}

// quietest bounds how far below the widest channel another is taken to be. Other inputs may wake one that the samples did not.
const quietest = 1.0 / 64

// equalise returns the factors that give the activations and the weights of each channel the same share of the spread.
func (l layer) equalise(weights *literal.Tensor, seen *Statistics) (e equaliser) {
	if seen == nil {
		return e
	}
	channels := len(seen.means)
	e.factors = make([]float64, channels)
	// A convolution's padding has to stay zero. So had better the zeros that a ReLU leaves, which round to no error.
	if !l.isConvolution() && slices.ContainsFunc(seen.least, func(x float64) bool { return x < 0 }) {
		e.centres = seen.means
	}
	ranges, norms := make([]float64, channels), make([]float64, channels)
	for c := range ranges {
		ranges[c] = max(seen.greatest[c]-e.centre(c), e.centre(c)-seen.least[c])
	}
	_, axes := l.channelAxes()
	for i, c := range weights.Without(hlo.Others(len(weights.Shape), axes)) {
		norms[c] += weights.Float(i) * weights.Float(i)
	}
	widest, largest := max(slices.Max(ranges), leastScale), max(slices.Max(norms), leastScale)
	for c := range e.factors {
		e.factors[c] = math.Sqrt(max(ranges[c]/widest, quietest) / max(math.Sqrt(norms[c]/largest), quietest))
	}
	return e
}
