package stablehlo_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/command/tensorfile"
	"github.com/tenon/tenon/internal/frontend"
	"github.com/tenon/tenon/internal/frontend/stablehlo"
	"github.com/tenon/tenon/internal/pipeline"
	"github.com/tenon/tenon/internal/target/toolchain"
	"github.com/tenon/tenon/internal/testing/hostile"
)

// The operands of the ops below, by their letters, with values that the ops accept.
var hostileOperands = map[rune]struct{ typ, value string }{
	'x': {"tensor<?x?xf32>", "3x4xf32=1"},
	'u': {"tensor<?x?xf32>", "2x4xf32=2"},
	'f': {"tensor<f32>", "f32=0"},
	'i': {"tensor<i64>", "i64=1"},
	'j': {"tensor<ui32>", "u32=0"},
	'k': {"tensor<?x1xi64>", "2x1xi64=2,0"},
	'z': {"tensor<2xi64>", "2xi64=0,1"},
	's': {"tensor<2xi64>", "2xi64=3,4"},
	'r': {"tensor<2xi64>", "2xi64=1,4"},
	'e': {"tensor<2xi64>", "2xi64=1,2"},
}

// TestHostileInputs attacks each op that takes an index or a size as data.
func TestHostileInputs(t *testing.T) {
	if _, err := toolchain.Find(); err != nil {
		t.Skip(err)
	}
	const (
		rows = `{dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>,
			indices_are_sorted = true}`
		scatter = `({^bb0(%a: tensor<f32>, %b: tensor<f32>): stablehlo.return %b : tensor<f32>}) {unique_indices = true, scatter_dimension_numbers =
			#stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}`
	)
	for op, c := range map[string]struct{ operands, rest string }{
		"dynamic_slice":            {"xij", "{slice_sizes = array<i64: 2, 3>}"},
		"dynamic_update_slice":     {"xuij", ""},
		"real_dynamic_slice":       {"xzse", ""},
		"dynamic_pad":              {"xfzre", ""},
		"dynamic_reshape":          {"xs", ""},
		"dynamic_broadcast_in_dim": {"xs", "{broadcast_dimensions = array<i64: 0, 1>}"},
		"dynamic_iota":             {"s", "{iota_dimension = 1}"},
		"dynamic_gather":           {"xkr", rows},
		"scatter":                  {"xku", scatter},
	} {
		t.Run(op, func(t *testing.T) {
			var params, names, types []string
			var example []*tenon.Tensor
			for _, letter := range c.operands {
				operand, name := hostileOperands[letter], "%"+string(letter)
				x, err := tensorfile.Read(operand.value, tenon.Param{})
				must(t, err)
				params, names, types = append(params, name+": "+operand.typ), append(names, name), append(types, operand.typ)
				example = append(example, x)
			}
			m, err := stablehlo.Import(write(t, fmt.Sprintf(`func.func @main(%s) -> tensor<?x?xf32> {
				%%y = "stablehlo.%s"(%s) %s : (%s) -> tensor<?x?xf32>
				return %%y : tensor<?x?xf32>
			}`, strings.Join(params, ", "), op, strings.Join(names, ", "), c.rest, strings.Join(types, ", "))), frontend.Options{})
			must(t, err)
			compiled, err := pipeline.Compile(t.Context(), m, pipeline.Options{CPUs: []string{"host"}})
			must(t, err)
			must(t, hostile.Attack(t.Context(), rand.New(rand.NewPCG(1, 2)), compiled, example, 300))
		})
	}
}
