package pipeline_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/ir/eval"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
	"github.com/tenon/tenon/internal/pipeline/convert"
	"github.com/tenon/tenon/internal/testing/hostile"
)

// holdGuarded runs a compiled program with each buffer against a guard page: on each list of inputs, on one of them
// with extreme indices and divisors, and on inputs of any size and value.
func holdGuarded(t *testing.T, m *hlo.Module, compiled *format.Module, inputs, wanted [][]*literal.Tensor) {
	t.Helper()
	guarded, err := hostile.Guarded(compiled)
	if err != nil {
		t.Fatal(err)
	}
	r := rand.New(rand.NewPCG(uint64(m.Funcs[0].NumValues()), uint64(len(compiled.Programs[0].Variants[0].Name))))
	example := inputs[r.IntN(len(inputs))]
	if spoiled := spoilIntegers(r, example); !slices.Equal(spoiled, example) {
		want, err := eval.Run(t.Context(), m, m.Funcs[0].Name, spoiled, nil)
		if err != nil {
			t.Fatal(err)
		}
		inputs, wanted = append(slices.Clip(inputs), spoiled), append(slices.Clip(wanted), want)
	}
	for _, module := range guarded {
		defer module.Close()
		for i := range inputs {
			got, err := run(t, module, inputs[i])
			if err != nil {
				t.Fatalf("against guard pages, on %v: %v\n%v", inputs[i], err, m)
			}
			for j, want := range wanted[i] {
				if problem := differ(got[j], want); problem != "" {
					t.Fatalf("against guard pages, on %v: result %v: %s\n%v", inputs[i], m.Funcs[0].Body.Results[j], problem, m)
				}
			}
		}
	}
	tensors := make([]*tenon.Tensor, len(example))
	for i, x := range example {
		tensors[i], _ = convert.Tensor(x)
	}
	if err := hostile.Attack(t.Context(), r, compiled, tensors, 12); err != nil {
		t.Fatalf("%v\n%v", err, m)
	}
}

func spoilIntegers(r *rand.Rand, inputs []*literal.Tensor) []*literal.Tensor {
	spoiled := slices.Clone(inputs)
	for i, x := range inputs {
		if x.DType.Is(dtype.Integer) && x.DType.Bits() > 8 {
			spoiled[i] = hostile.Spoil(r, x)
		}
	}
	return spoiled
}
