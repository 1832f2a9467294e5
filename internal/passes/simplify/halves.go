package simplify

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/canon"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
)

// minHalvedWeights is the elements below which the memory that is saved would not repay the conversions.
const minHalvedWeights = 1 << 16

// HalveWeights keeps in 16 bits the F32 weights of products that BF16 or F16 holds exactly. Most language models are published in one
// of those types, and an export in F32 only widens them. A product of few rows then has half as much to read.
//
// It leaves the products that may be rounded, whose types the precision has decided. No result changes.
func HalveWeights(f *hlo.Func) *hlo.Func {
	halves := map[*hlo.Value]*literal.Tensor{}
	for dot := range f.Body.All() {
		if dot.Op != hlo.Dot || dot.Attr.(hlo.DotAttr).Narrow.Valid() {
			continue
		}
		weights := dot.Args[canon.WeightsSide(dot.Args)]
		for weights.IsPlainView() {
			weights = weights.Args[0]
		}
		if _, seen := halves[weights]; !seen && weights.Op == hlo.Const && weights.DType == dtype.F32 && weights.Literal().Len() >= minHalvedWeights {
			halves[weights] = halved(weights.Literal())
		}
	}
	return hlo.Rewrite(f, canon.Rule, func(r *hlo.Rewriter, v *hlo.Value) *hlo.Value {
		if x := halves[v]; x != nil {
			return r.Convert(r.Const(x), v.DType)
		}
		return nil
	})
}

// halved returns the same numbers in 16 bits, or nil. BF16 comes first, since every machine widens that with a shift.
func halved(x *literal.Tensor) *literal.Tensor {
	if half := halvedTo(dtype.BF16, x, asBF16); half != nil {
		return half
	}
	return halvedTo(dtype.F16, x, asF16)
}

// halvedTo goes by the bits, since dtype's general rounding would take a minute over a language model.
func halvedTo(t dtype.Type, x *literal.Tensor, narrow func(bits uint32) (half uint16, exact bool)) *literal.Tensor {
	var data []byte
	for element := range slices.Chunk(x.Data, dtype.F32.Size()) {
		half, exact := narrow(binary.LittleEndian.Uint32(element))
		if !exact {
			return nil
		}
		data = binary.LittleEndian.AppendUint16(data, half)
	}
	return &literal.Tensor{DType: t, Shape: x.Shape, Data: data}
}

func asBF16(bits uint32) (half uint16, exact bool) { return uint16(bits >> 16), uint16(bits) == 0 }

// asF16 scales by the difference of the two biases. That leaves the fields of an F16 in those of the F32, also for a subnormal one.
func asF16(bits uint32) (half uint16, exact bool) {
	const sign, infinity = 1 << 31, 0x7c00
	magnitude := math.Float32frombits(bits &^ sign)
	fields := math.Float32bits(magnitude*0x1p-112) >> 13
	return uint16(bits&sign>>16 | fields), fields < infinity && math.Float32frombits(fields<<13)*0x1p112 == magnitude
}
