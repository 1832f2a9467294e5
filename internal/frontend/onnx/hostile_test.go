package onnx

import (
	"flag"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/frontend/onnx/onnxpb"
	"github.com/tenon/tenon/internal/pipeline"
	"github.com/tenon/tenon/internal/pipeline/convert"
	"github.com/tenon/tenon/internal/target/toolchain"
	"github.com/tenon/tenon/internal/testing/hostile"
)

var (
	hostileCalls = flag.Int("calls", 100, "how many hostile calls each model gets")
	hostileAll   = flag.Bool("all", false, "attack every model of testdata, and not only those that index")
)

// TestHostileInputs compiles models with every size open, and attacks them. It also takes those of $TENON_ONNX_TESTS.
func TestHostileInputs(t *testing.T) {
	if _, err := toolchain.Find(); err != nil {
		t.Skip(err)
	}
	own := cases(t, map[bool]string{false: "indexing.model", true: "*.model"}[*hostileAll])
	for _, name := range slices.Sorted(maps.Keys(own)) {
		t.Run(name, func(t *testing.T) {
			m := parseModel(own[name], fixed)
			attack(t, m.Model, m.inputs)
		})
	}
	if root := os.Getenv("TENON_ONNX_TESTS"); root != "" {
		paths, _ := filepath.Glob(filepath.Join(root, "*", "*", "model.onnx"))
		for _, path := range paths {
			folder := filepath.Dir(path)
			t.Run(filepath.Base(folder), func(t *testing.T) {
				model, inputs := readDataSet(t, path, filepath.Join(folder, "test_data_set_0"))
				attack(t, model, inputs)
			})
		}
	}
}

// opened returns a model whose inputs, other than lists of integers, have no fixed size.
func opened(model *onnxpb.Model) *onnxpb.Model {
	model = proto.CloneOf(model)
	for _, info := range model.Graph.Input {
		t, _, _ := tensorTypeOf(info.Type)
		const int64Code = 7
		if dims := t.GetShape().GetDim(); len(dims) > 1 || t.GetElemType() != int64Code {
			for i := range dims {
				dims[i] = &onnxpb.Shape_Dim{}
			}
		}
	}
	return model
}

func attack(t *testing.T, model *onnxpb.Model, inputs map[string]onnxpb.Value) {
	t.Helper()
	m, err := specialised(opened(model), ".", inputs)
	if err == nil {
		_, err = evaluate(m, inputs)
	}
	if err != nil { // Some operators must know a size.
		m, err = specialised(model, ".", inputs)
	}
	if err != nil && knownRefusals.MatchString(err.Error()) {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	compiled, err := pipeline.Compile(t.Context(), m, pipeline.Options{CPUs: []string{"host"}})
	if err != nil {
		t.Fatal(err)
	}
	var example []*tenon.Tensor
	for _, p := range m.Funcs[0].Signature.Inputs {
		items := make([]*tenon.Tensor, max(len(inputs[p.Name].Tensors), 1))
		for i, x := range inputs[p.Name].Tensors {
			items[i], _ = convert.Tensor(x)
		}
		if p.Sequence && !inputs[p.Name].Absent {
			items[0], _ = tenon.NewSequence(tenon.DType(p.DType), items[:len(inputs[p.Name].Tensors)]...)
		}
		example = append(example, items[0])
	}
	if err := hostile.Attack(t.Context(), rand.New(rand.NewPCG(1, 2)), compiled, example, *hostileCalls); err != nil {
		t.Error(err)
	}
}
