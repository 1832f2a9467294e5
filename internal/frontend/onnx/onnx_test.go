package onnx

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/frontend"
	"github.com/tenon/tenon/internal/frontend/onnx/onnxpb"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
)

const product = "x = f32[n,1] 1 2; w = f32[n,1] 3 4; y = Mul(x, w); want y = f32[0]"

func save(t *testing.T, folder string, m *onnxpb.Model) string {
	t.Helper()
	path := filepath.Join(folder, "model.onnx")
	data, err := proto.Marshal(m)
	if err = errors.Join(err, os.WriteFile(path, data, 0o644)); err != nil {
		t.Fatal(err)
	}
	return path
}

// outcome returns the first output of a saved model as text, or the error.
func outcome(path string, inputs map[string]onnxpb.Value) string {
	m, err := Import(path, frontend.Options{})
	if err != nil {
		return err.Error()
	}
	outputs, err := evaluate(m, inputs)
	if err != nil {
		return err.Error()
	}
	return outputs[0].Tensors[0].String()
}

func TestExternalData(t *testing.T) {
	outer := t.TempDir()
	folder := filepath.Join(outer, "model")
	data := append([]byte{0}, literal.Floats(dtype.F32, []float64{5, 6}, 2).Data...)
	if err := errors.Join(
		os.MkdirAll(filepath.Join(folder, "weights"), 0o755),
		os.WriteFile(filepath.Join(folder, "weights", "w.bin"), data, 0o644),
		os.WriteFile(filepath.Join(outer, "outside.bin"), data, 0o644),
		os.Symlink("../outside.bin", filepath.Join(folder, "link.bin")),
	); err != nil {
		t.Fatal(err)
	}
	const confined = "inside the model's folder"
	for _, c := range []struct{ location, offset, want string }{
		{"weights/w.bin", "1", "{15, 24}"},
		{"./weights/w.bin", "1", "{15, 24}"},
		{"weights/w.bin", "2", "has 9 bytes, too few for 8 at offset 2"},
		{"weights/w.bin", "-1", "too few"},
		{"weights/w.bin", "one", "the offset of its external data"},
		{"missing.bin", "1", `"missing.bin"`},
		{"weights", "1", "not a plain file"},
		{"../outside.bin", "1", confined},
		{"link.bin", "1", confined},
		{filepath.Join(outer, "outside.bin"), "1", confined},
	} {
		m := parseModel(product, constants)
		x := m.Graph.Initializer[0]
		x.RawData, x.DataLocation = nil, new(int32(1))
		x.ExternalData = []*onnxpb.Entry{{Key: new("location"), Value: &c.location}, {Key: new("offset"), Value: &c.offset}}
		if got := outcome(save(t, folder, m.Model), nil); !strings.Contains(got, c.want) {
			t.Errorf("%s at %s: got %s, want %s", c.location, c.offset, got, c.want)
		}
	}
}

func TestFilesAsExportersLeaveThem(t *testing.T) {
	tensor := func(text string) *onnxpb.Tensor {
		x, _ := parseTensor(text, fixed)
		t, _ := onnxpb.NewTensor("w", x)
		return t
	}
	sparse := func(indices string) func(*onnxpb.Model) {
		return func(m *onnxpb.Model) {
			m.Graph.SparseInitializer = []*onnxpb.SparseTensor{{Values: tensor("f32[1] 7"), Indices: tensor(indices), Dims: []int64{2, 1}}}
		}
	}
	dims := func(m *onnxpb.Model, input int) []*onnxpb.Shape_Dim {
		return m.Graph.Input[input].Type.TensorType.Shape.Dim
	}
	for name, c := range map[string]struct {
		change func(*onnxpb.Model)
		want   string
	}{
		"an initialiser among the inputs": {func(m *onnxpb.Model) { m.Graph.Initializer = []*onnxpb.Tensor{tensor("f32[2,1] 5 5")} }, "{5, 10}"},
		"sparse by position":              {sparse("i64[1] 1"), "{0, 14}"},
		"sparse by coordinates":           {sparse("i64[1,2] 1 0"), "{0, 14}"},
		"sparse and outside":              {sparse("i64[1] 2"), "index 2 is outside its shape"},
		"-1 and no size":                  {func(m *onnxpb.Model) { dims(m, 0)[0].DimValue, dims(m, 1)[1].DimValue = new(int64(-1)), nil }, "{3, 8}"},
		"question marks":                  {func(m *onnxpb.Model) { dims(m, 0)[0].DimParam = new("?"); dims(m, 0)[1] = dims(m, 0)[0] }, "{3, 8}"},
		"odd names":                       {func(m *onnxpb.Model) { m.Graph.Node[0].Name, dims(m, 0)[0].DimParam = new("\xff\n{}"), new("a + 1#1") }, "{3, 8}"},
		"the domain spelled out": {func(m *onnxpb.Model) {
			m.OpsetImport[0].Domain, m.Graph.Node[0].Domain = new("ai.onnx"), new("ai.onnx")
		}, "{3, 8}"},
		"no shape": {func(m *onnxpb.Model) { m.Graph.Input[0].Type.TensorType.Shape = nil }, "--shape x=SHAPE"},
		"no graph": {func(m *onnxpb.Model) { m.Graph = nil }, "it has no graph"},
	} {
		m := parseModel(product, symbolic)
		c.change(m.Model)
		if got := outcome(save(t, t.TempDir(), m.Model), m.inputs); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestOptions(t *testing.T) {
	for want, opts := range map[string]frontend.Options{
		"[f32[n, 1] f32[n, 1]]":            {},
		"[f32[5, 1] f32[5, 1]]":            {Dims: map[string]int{"n": 5}},
		"[f32[3, 1] f32[3, 1]]":            {Shapes: map[string][]int{"w": {3, 1}}},
		"[f32[4, 1]]":                      {Consts: map[string]*literal.Tensor{"w": literal.New(dtype.F32, 4, 1)}},
		`no size named "m"; its named`:     {Dims: map[string]int{"m": 5}},
		`no input named "z"; its inputs`:   {Shapes: map[string][]int{"z": {1}}},
		"axis 1 must have size 1":          {Shapes: map[string][]int{"x": {2, 2}}},
		"axis 0 must have size 5":          {Dims: map[string]int{"n": 5}, Shapes: map[string][]int{"x": {2, 1}}},
		"the value given is i8[1, 1], but": {Consts: map[string]*literal.Tensor{"w": literal.New(dtype.I8, 1, 1)}},
	} {
		m, err := importModel(parseModel(product, symbolic).Model, ".", opts)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(hlo.TypesOf(m.Funcs[0].Body.Params))
		}
		if !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAnAxisMustBeConstant(t *testing.T) {
	m := parseModel("x = f32[n] 1; k = i64[1] 0; axes = Neg(k); y = Unsqueeze(x, axes); want y = f32[0]", fixed)
	_, err := importModel(m.Model, ".", frontend.Options{})
	if needs, ok := errors.AsType[*frontend.NeedsConstError](err); !ok || needs.Input != "k" || needs.Reason != "the axes of Unsqueeze" {
		t.Errorf("got %v", err)
	}
}

func TestMetadata(t *testing.T) {
	model := parseModel(product, fixed).Model
	model.ProducerName, model.MetadataProps = new("pytorch"), []*onnxpb.Entry{{Key: new("labels"), Value: new("cat,dog")}}
	m, err := importModel(model, ".", frontend.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if want := map[string]string{"onnx.producer_name": "pytorch", "labels": "cat,dog"}; !maps.Equal(m.Metadata, want) {
		t.Errorf("got %v, want %v", m.Metadata, want)
	}
}

// A user can learn what a large model lacks before downloading its weights.
func TestMissingOperatorsAreListedWithoutExternalData(t *testing.T) {
	for op, want := range map[string]string{
		"com.example.Novelty": "unsupported operator: com.example.Novelty",
		"Abs":                 "all of the model's operators are supported",
	} {
		m := parseModel("w = f32[1] 1; a = Neg(w); y = "+op+"(a); want y = f32[0]", constants)
		w := m.Graph.Initializer[0]
		w.RawData, w.DataLocation, w.ExternalData = nil, new(int32(1)), []*onnxpb.Entry{{Key: new("location"), Value: new("absent.bin")}}
		if got := outcome(save(t, t.TempDir(), m.Model), nil); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
