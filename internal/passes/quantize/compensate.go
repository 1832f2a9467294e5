package quantize

import (
	"slices"

	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
)

// maxCorrelated bounds the channels whose correlations are kept together. Rounding a weight takes time in proportion to it.
const maxCorrelated = 256

// correlated returns the size of the blocks of neighbouring channels within which one weight can make up for another's error.
func (l layer) correlated() int {
	_, axes := l.channelAxes()
	if len(axes) == 0 || !slices.Contains(l.DepthAxes(l.side), axes[len(axes)-1]) {
		return 1
	}
	channels, _ := l.weights().Shape[axes[len(axes)-1]].Value()
	size := min(channels, maxCorrelated)
	for channels%size != 0 {
		size--
	}
	return int(size)
}

// round rounds a layer's weights, each times the factor of its channel. It calls nearest once for each, with its position and
// the number to round, and takes back the number that it stands for. It returns the mean error of each column's sums, for
// activations that are centred and divided by the factors.
//
// Given statistics, it moves each weight by as much as makes up for the errors of those before it, as far as the activations of
// their channels are correlated. That is GPTQ, in the form that QuIP calls LDLQ. Without any, it returns nil.
func (l layer) round(weights *literal.Tensor, seen *Statistics, e equaliser, nearest func(i int, w float64) float64) (meanErrors []float64) {
	if seen == nil {
		for i := range weights.Len() {
			nearest(i, weights.Float(i))
		}
		return nil
	}
	_, axes := l.channelAxes()
	size, stride, rank := l.correlated(), 1, len(weights.Shape)
	if size > 1 {
		stride = literal.Count(weights.Shape[axes[len(axes)-1]+1:])
	}
	starts := make([][]int, len(seen.means)/size) // of each block, the positions of the weights of its first channel
	for i, channel := range weights.Without(hlo.Others(rank, axes)) {
		if channel%size == 0 {
			starts[channel/size] = append(starts[channel/size], i)
		}
	}
	residues, errors := make([]float32, weights.Len()), make([]float64, size)
	for block, positions := range starts {
		feedback := feedbackOf(seen.covariance(block, e), size, seen.count)
		for _, start := range positions {
			for k := range size {
				i, channel := start+k*stride, block*size+k
				w := weights.Float(i) * e.factor(channel)
				rounded := nearest(i, w+dot(feedback[k*size:][:k], errors))
				errors[k] = w - rounded
				residues[i] = float32((seen.means[channel]*errors[k] + e.centre(channel)*rounded) / e.factor(channel))
			}
		}
	}
	meanErrors = make([]float64, literal.Count(l.columns()))
	for i, column := range weights.Without(l.DepthAxes(l.side)) {
		meanErrors[column] += float64(residues[i])
	}
	return meanErrors
}

func dot(x, y []float64) (sum float64) {
	for i, e := range y[:len(x)] {
		sum += x[i] * e
	}
	return sum
}

// feedbackOf factors a covariance matrix as Lᵀ D L in place, and returns it with L below the diagonal. It first damps the
// matrix, and the more so the fewer rows it was estimated from, since their correlations are then mostly chance.
func feedbackOf(h []float64, size int, rows float64) []float64 {
	trace := leastScale
	for k := range size {
		trace += h[k*size+k]
	}
	for k := range size {
		h[k*size+k] += (0.01 + float64(size)/rows) * trace / float64(size)
	}
	for k := size - 1; k > 0; k-- {
		row := h[k*size:][:k+1]
		for i := k - 1; i >= 0; i-- {
			ratio := row[i] / row[k]
			for j, x := range row[:i+1] {
				h[i*size+j] -= ratio * x
			}
			row[i] = ratio
		}
	}
	return h
}
