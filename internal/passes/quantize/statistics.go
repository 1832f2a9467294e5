package quantize

import (
	"errors"
	"math"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/ir/canon"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
	"github.com/tenon/tenon/internal/machine"
)

// Statistics is what samples have shown of each channel of a layer's activations.
type Statistics struct {
	least, greatest, sums []float64
	count                 float64 // of the elements in each sum
}

// figuresPerLayer is the outputs that Observing adds for each layer.
const figuresPerLayer = 4

// Observing returns an exported function with further outputs, and a function that adds those of one call to the plan's
// Statistics. It observes the layers of the function's own body, and not those in its loops and branches.
func (p *Plan) Observing(f *hlo.Func) (observing *hlo.Func, add func(outputs []*literal.Tensor) error) {
	var layers []*hlo.Value
	b := hlo.NewRewriter(f, canon.Rule, nil)
	results := b.Inline(f.Body, b.Params(f))
	signature := format.Signature{Inputs: f.Signature.Inputs, Outputs: slices.Clone(f.Signature.Outputs)}
	for _, v := range f.Body.Values {
		trial := Plan{Precision: p.Precision, Statistics: map[*hlo.Value]*Statistics{v: {}}}
		if takes, _ := trial.takes(v); !takes || p.Precision == machine.BF16 || !layerOf(v).hasFloatWeights() {
			continue
		}
		layers = append(layers, v)
		for _, figure := range layerOf(v).figures(b.Builder, b.New(layerOf(v).activations())) {
			results, signature.Outputs = append(results, figure), append(signature.Outputs, format.Param{DType: dtype.F32})
		}
	}
	observing = b.Finish(results...)
	observing.Signature, p.Statistics = &signature, map[*hlo.Value]*Statistics{}
	return observing, func(outputs []*literal.Tensor) error {
		for i, v := range layers {
			if err := p.add(v, outputs[i*figuresPerLayer:]); err != nil {
				return &hlo.Error{Loc: v.Loc, Err: err}
			}
		}
		return nil
	}
}

// figures returns the least, the greatest and the sum of each channel of x, and the number of elements in a channel.
func (l layer) figures(b *hlo.Builder, x *hlo.Value) (figures []*hlo.Value) {
	if x.Op == hlo.Window {
		x = x.Args[0]
	}
	channels, _ := l.channelAxes()
	others := hlo.Others(x.Rank(), channels)
	x = b.Transpose(b.Convert(x, dtype.F32), slices.Concat(others, channels)...)
	for _, combine := range []hlo.Op{hlo.Min, hlo.Max, hlo.Add} {
		figures = append(figures, b.Reduce(combine, x, hlo.Range(len(others))...))
	}
	return append(figures, b.Size(dtype.F32, x.Shape[:len(others)].Count()))
}

func (p *Plan) add(v *hlo.Value, figures []*literal.Tensor) error {
	channels, count := figures[0].Len(), figures[3].Float(0)
	if count == 0 {
		return nil
	} else if !canon.Finite(figures[0]) || !canon.Finite(figures[1]) || !canon.Finite(figures[2]) {
		return errors.New("its input is not finite, so it has no range")
	}
	if p.Statistics[v] == nil {
		p.Statistics[v] = &Statistics{least: make([]float64, channels), greatest: make([]float64, channels), sums: make([]float64, channels)}
	}
	s := p.Statistics[v]
	for c := range channels {
		s.least[c], s.greatest[c] = min(s.least[c], figures[0].Float(c)), max(s.greatest[c], figures[1].Float(c))
		s.sums[c] += figures[2].Float(c)
	}
	s.count += count
	return nil
}

func (s *Statistics) mean(channel int) float64 { return s.sums[channel] / s.count }

// quietest bounds how far below the widest channel another is taken to be. Other inputs may wake one that the samples did not.
const quietest = 1.0 / 64

// smoothing returns a factor for each channel, which moves half of the spread of their ranges into the weights.
func (s *Statistics) smoothing() []float64 {
	widest := max(slices.Max(s.greatest), -slices.Min(s.least), leastScale)
	factors := make([]float64, len(s.greatest))
	for c := range factors {
		factors[c] = math.Sqrt(max(max(s.greatest[c], -s.least[c])/widest, quietest))
	}
	return factors
}

// Switched returns an exported function with one more input, which says for each of Layers whether its precision is lowered.
// One compilation then serves to try any set of layers.
func (p *Plan) Switched(f *hlo.Func) *hlo.Func {
	var switches *hlo.Value
	layers := p.Layers(f)
	r := hlo.NewRewriter(f, canon.Rule, func(r *hlo.Rewriter, v *hlo.Value) *hlo.Value {
		i := slices.Index(layers, v)
		if i < 0 {
			return nil
		}
		on := r.Reshape(r.SliceAxis(switches, 0, dim.Const(i), dim.One), nil)
		return r.Select(on, p.lower(r, v), marked(r, v, dtype.Invalid, ""))
	})
	params := r.Params(f)
	switches = r.Param(hlo.Type{DType: dtype.Bool, Shape: dim.Static(len(layers))})
	switched := r.Finish(r.Inline(f.Body, params)...)
	input := format.Param{DType: dtype.Bool, Dims: []format.Dim{{Size: int64(len(layers))}}}
	switched.Signature = &format.Signature{Inputs: append(slices.Clip(f.Signature.Inputs), input), Outputs: f.Signature.Outputs}
	return switched
}
