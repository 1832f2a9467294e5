package onnx

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/frontend"
	"github.com/tenon/tenon/internal/ir/canon"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/passes/simplify"
)

// counting returns the text of so many elements, which are not all the same.
func counting(n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprint(&text, " ", i%7)
	}
	return text.String()
}

func TestHalfWeightsStayHalves(t *testing.T) {
	for name, nodes := range map[string]string{
		"a product":            "y = MatMul(x, w)",
		"transposed weights":   "v = Transpose(w); y = Gemm(x, v)",
		"scaled weights":       "const two = f16[] 2; v = Mul(w, two); y = MatMul(x, v)",
		"a transposed product": "p = MatMul(x, w); y = Transpose(p)",
		"a convolution":        "const s = i64[3] 64 64 1; const a = i64[1] 2; v = Reshape(w, s); u = Unsqueeze(x, a); y = Conv(u, v)",
	} {
		text := "x = f16[n,64]" + counting(128) + "; const w = f16[64,64]" + counting(64*64) + "; " + nodes + "; want y = f16[0]"
		m, err := importModel(parseModel(text, symbolic).Model, ".", frontend.Options{})
		if err != nil {
			t.Fatal(err)
		}
		products := 0
		for v := range simplify.FoldIntoProducts(m.Funcs[0]).Body.All() {
			if v.Op != hlo.Dot {
				continue
			}
			products++
			w := v.Args[1]
			if v.DType != dtype.F32 || v.Attr.(hlo.DotAttr).Narrow != dtype.F16 ||
				w.Op != hlo.Convert || w.Args[0].DType != dtype.F16 || !canon.IsWeights(w.Args[0]) {
				t.Errorf("%s: want an F32 product of widened F16 weights, which may round to F16:\n%v", name, m)
			}
		}
		if products != 1 {
			t.Errorf("%s has %d products", name, products)
		}
	}
}

func TestOnlyProductsOfHalvesMayRound(t *testing.T) {
	m, err := importModel(parseModel(`x = f16[n,1] 1; w = f32[1,1] 1
		t = Transpose(x); p = MatMul(t, x); c = Cast(p) to=1; y = MatMul(c, w); want y = f32[0]`, symbolic).Model, ".", frontend.Options{})
	if err != nil {
		t.Fatal(err)
	}
	var got []dtype.Type
	for v := range hlo.Rewrite(m.Funcs[0], canon.Rule, nil).Body.All() {
		if attr, ok := v.Attr.(hlo.DotAttr); ok {
			got = append(got, attr.Narrow)
		}
	}
	if len(got) != 2 || got[0] != dtype.F16 || got[1] != dtype.Invalid {
		t.Errorf("the products may round to %v", got)
	}
}

func TestAttentionOfHalvesMayRound(t *testing.T) {
	for _, nodes := range []string{"y = Attention(x, x, x)", "t = Transpose(x) perm=[0,1,3,2]; s = MatMul(x, t); p = Softmax(s); y = MatMul(p, x)"} {
		m, err := importModel(parseModel("x = f16[1,2,n,8]"+counting(32)+"; "+nodes+"; want y = f16[0]", symbolic).Model, ".", frontend.Options{})
		if err != nil {
			t.Fatal(err)
		}
		f, found := simplify.FindAttention(m.Funcs[0]), false
		for v := range f.Body.All() {
			attr, _ := v.Attr.(hlo.AttentionAttr)
			found = found || attr.Narrow == dtype.F16
		}
		if !found {
			t.Errorf("%s: no attention may round to F16:\n%v", nodes, f)
		}
	}
}
