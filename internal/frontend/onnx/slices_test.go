package onnx

import (
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/frontend"
	"github.com/tenon/tenon/internal/pipeline"
	"github.com/tenon/tenon/internal/pipeline/reference"
)

// Each model takes x=f32[batch,tokens,256]. The reference evaluator runs no pass, so it computes everything and then slices.
func TestOnlyTheKeptPartOfAProductIsComputed(t *testing.T) {
	const (
		dense  = "const w = f32[256,48] ~; const b = f32[48] ~; "
		blocks = "const w = u8[48,8,16] ~; const s = f32[384] ~; const z = u8[192] ~; "
		nBits  = " K=256 N=48 bits=4 block_size=32"
		// Activations of ±1 are exact as bytes.
		signs = blocks + "h = Sign(x); y = com.microsoft.MatMulNBits(h, w, s, z) accuracy_level=4" + nBits
		last  = "f32[batch, min(tokens,1), 48]"
	)
	for _, c := range []struct{ name, nodes, keep, products string }{
		{"the last row", dense + "h = MatMul(x, w); y = Add(h, b)", "y[:,-1:]", last},
		{"some columns", dense + "y = MatMul(x, w)", "y[:,:,5:25]", "f32[batch, tokens, 20]"},
		{"a Slice in the model", dense + "const i = i64[1] -1; const j = i64[1] 9223372036854775807; const a = i64[1] 1; h = MatMul(x, w); y = Slice(h, i, j, a)", "*",
			"f32[batch, -max(tokens-1,0)+tokens, 48]"},
		{"a Gather in the model", dense + "const i = i64[] -1; h = MatMul(x, w); y = Gather(h, i) axis=1", "y", "f32[batch, 48]"},
		{"two layers and a norm", dense + "const v = f32[48,48] ~; h = MatMul(x, w); g = LayerNormalization(h, b); y = MatMul(g, v)", "y[:,-1:]", last + last},
		{"a softmax needs all its columns", dense + "h = MatMul(x, w); y = Softmax(h)", "y[:,:,:3]", "f32[batch, tokens, 48]"},
		{"another output needs all rows", dense + "h = MatMul(x, w); y = Relu(h)", "y[:,-1:] h", "f32[batch, tokens, 48]"},
		{"blocks", blocks + "y = com.microsoft.MatMulNBits(x, w, s, z)" + nBits, "y[:,-1:]", last},
		{"blocks in integers", signs, "y[:,-1:]", last},
		{"columns of blocks in integers", signs, "y[:,:,5:25]", "f32[batch, tokens, 20]"},
	} {
		t.Run(c.name, func(t *testing.T) {
			model := declaredModel(t, "x=f32[batch,tokens,256]", withNoise(c.nodes), "y")
			m := must(importModel(model, ".", frontend.Options{KeepOutputs: strings.Fields(c.keep)}))(t)
			var products string
			ctx := pipeline.WithOrigins(t.Context(), func(o pipeline.Origin) {
				if !strings.HasPrefix(o.Kernel, "contraction") {
					return
				}
				if products += o.Type; c.nodes == signs && !strings.Contains(o.Formula, "i32 = reduce add") {
					t.Errorf("the product is not in integers:\n%s", o.Formula)
				}
			})
			must(pipeline.Compile(ctx, m, pipeline.Options{CPUs: []string{"x86-64-v3"}, SourceOnly: true}))(t)
			if products != c.products {
				t.Errorf("the products give %s, want %s", products, c.products)
			}
			f, evaluator := loadOn(t, m, "cpu"), must(reference.Load(m))(t)
			for _, tokens := range slices.DeleteFunc([]int{0, 1, 9}, func(n int) bool { return n == 0 && c.keep == "y" }) {
				inputs := feed{0, tokens, []int{0, 0}, 1}.inputs(t, f)
				if err := near(must(f.Run(t.Context(), inputs...))(t)[0], must(evaluator.Run(t.Context(), inputs...))(t)[0]); err != nil {
					t.Errorf("with %d tokens: %v", tokens, err)
				}
			}
		})
	}
}
