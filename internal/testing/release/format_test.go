package release

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"flag"
	"fmt"
	"hash/crc32"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/compiler"
	"github.com/tenon/tenon/internal/command/tensorfile"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/frontend"
	"github.com/tenon/tenon/internal/frontend/onnx/onnxpb"
	"github.com/tenon/tenon/internal/frontend/source"
	"github.com/tenon/tenon/internal/machine"
	"github.com/tenon/tenon/internal/pipeline/convert"
	"github.com/tenon/tenon/internal/pipeline/reference"
)

var update = flag.Bool("update", false, "compile the modules of the current format again, which is only for a format not yet released")

// A call is what NAME.json records of NAME.tenon. A value is a literal, a list of literals for a sequence, or null for an
// absent optional. The outputs are the reference evaluator's.
type call struct {
	Function string `json:"function"`
	Inputs   []any  `json:"inputs"`
	Outputs  []any  `json:"outputs,omitempty"`
	Error    string `json:"error,omitempty"` // a part of it
}

var reverse = tenon.WithImport("reverse", "(f32[3]) -> (f32[3])", func(_ context.Context, args []*tenon.Tensor) ([]*tenon.Tensor, error) {
	values, err := tenon.Values[float32](args[0])
	slices.Reverse(values)
	return args, err
})

func TestModulesOfEachFormatStillRun(t *testing.T) {
	for version := 1; version <= format.Version; version++ {
		records := must(filepath.Glob(fmt.Sprintf("testdata/v%d/*.json", version)))(t)
		if len(records) == 0 {
			t.Errorf("there are no modules in format version %d", version)
		}
		for _, record := range records {
			stem := strings.TrimSuffix(record, ".json")
			var calls []call
			check(t, json.Unmarshal(must(os.ReadFile(record))(t), &calls))
			if *update && version == format.Version {
				remake(t, stem, calls)
			}
			for _, name := range targets {
				t.Run(filepath.Base(stem)+"/"+name, func(t *testing.T) {
					m := must(tenon.Open(stem+".tenon", deviceFor(t, name), reverse))(t)
					defer m.Close()
					for _, c := range calls {
						c.verify(t, m)
					}
				})
			}
		}
	}
}

func (c *call) run(t *testing.T, m *tenon.Module) ([]*tenon.Tensor, error) {
	t.Helper()
	var inputs []*tenon.Tensor
	for _, value := range c.Inputs {
		inputs = append(inputs, parse(t, value))
	}
	return must(m.Function(c.Function))(t).Run(t.Context(), inputs...)
}

func (c *call) verify(t *testing.T, m *tenon.Module) {
	t.Helper()
	outputs, err := c.run(t, m)
	if (err == nil) != (c.Error == "") || err != nil && !strings.Contains(err.Error(), c.Error) || len(outputs) != len(c.Outputs) {
		t.Fatalf("%s%v gave %v and the error %v; want %v and %q", c.Function, c.Inputs, outputs, err, c.Outputs, c.Error)
	}
	for i, want := range c.Outputs {
		if !near(outputs[i], parse(t, want)) {
			t.Errorf("%s%v: output %d is %v, want %v", c.Function, c.Inputs, i, spell(outputs[i]), want)
		}
	}
}

func near(got, want *tenon.Tensor) bool {
	switch {
	case got.String() != want.String():
		return false
	case want == nil:
		return true
	case want.IsSequence():
		return slices.EqualFunc(got.Items(), want.Items(), near)
	}
	x, y := convert.Literal(got), convert.Literal(want)
	for i := range x.Len() {
		if x.Bits(i) != y.Bits(i) && (!x.DType.Is(dtype.Float) || !(math.Abs(x.Float(i)-y.Float(i)) <= 1e-5*max(1, math.Abs(y.Float(i))))) {
			return false
		}
	}
	return true
}

func parse(t *testing.T, value any) *tenon.Tensor {
	t.Helper()
	switch value := value.(type) {
	case string:
		return must(tensorfile.Read(value, tenon.Param{}))(t)
	case []any:
		var items []*tenon.Tensor
		for _, item := range value {
			items = append(items, parse(t, item))
		}
		return must(tenon.NewSequence(items[0].DType(), items...))(t)
	}
	return nil
}

// spell is the inverse of parse.
func spell(t *tenon.Tensor) any {
	if t == nil {
		return nil
	}
	if t.IsSequence() {
		var items []any
		for _, item := range t.Items() {
			items = append(items, spell(item))
		}
		return items
	}
	x, text, elements := convert.Literal(t), "", []string{"0"}
	for _, size := range x.Shape {
		text += fmt.Sprint(size, "x")
	}
	for i := range x.Len() {
		elements = append(elements[:i], x.Format(i))
	}
	return fmt.Sprint(text, x.DType, "=", strings.Join(elements, ","))
}

// remake compiles a model for every target and CPU, and records the outputs of its calls.
func remake(t *testing.T, stem string, calls []call) {
	t.Helper()
	model := stem + ".mlir"
	if text, err := os.ReadFile(stem + ".textproto"); err == nil {
		var parsed onnxpb.Model
		check(t, prototext.Unmarshal(text, &parsed))
		model = stem + ".onnx"
		check(t, os.WriteFile(model, must(proto.Marshal(&parsed))(t), 0o666))
		defer os.Remove(model)
	}
	options := compiler.Options{Targets: []string{"*"}}
	for _, cpu := range machine.CPUs {
		options.CPUs = append(options.CPUs, cpu.Name)
	}
	check(t, must(compiler.Compile(t.Context(), model, options))(t).Save(stem+".tenon"))

	evaluator := must(reference.Load(must(source.Import(model, frontend.Options{}))(t), reverse))(t)
	for i := range calls {
		outputs, _ := calls[i].run(t, evaluator) // An error that is not wanted shows when the module is checked.
		calls[i].Outputs = nil
		for _, x := range outputs {
			calls[i].Outputs = append(calls[i].Outputs, spell(x))
		}
	}
	check(t, os.WriteFile(stem+".json", append(must(json.MarshalIndent(calls, "", " "))(t), '\n'), 0o666))
}

func TestANewerFormatIsNamed(t *testing.T) {
	file := must(os.ReadFile("testdata/v1/layer.tenon"))(t)
	binary.LittleEndian.PutUint32(file[8:], format.Version+1)
	if _, err := tenon.Load(file); err == nil || !strings.Contains(err.Error(), "damaged module") {
		t.Errorf("a version that was changed by accident gives: %v", err)
	}
	// A later release may lay out all but the header and the checksum as it likes.
	body := file[:len(file)-4]
	copy(body[24:], bytes.Repeat([]byte{0xff}, len(body)))
	_, err := tenon.Load(binary.LittleEndian.AppendUint32(body, crc32.Checksum(body, crc32.MakeTable(crc32.Castagnoli))))
	want := fmt.Sprintf("the module has format version %d, and this Tenon reads up to version %d: use a newer Tenon", format.Version+1, format.Version)
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}
