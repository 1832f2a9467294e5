package source

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"

	"github.com/tenon/tenon/internal/frontend"
	"github.com/tenon/tenon/internal/frontend/onnx"
	"github.com/tenon/tenon/internal/frontend/onnx/onnxpb"
)

// Identify writes all that Import's result depends on: the options, the model and its external data. The path is
// part of that, since source maps hold it.
func Identify(w io.Writer, path string, options frontend.Options) error {
	model, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	fmt.Fprintf(w, "%q %#v %#v %q %q %q\n", path, options.Dims, options.Shapes, options.Untie, options.KeepInputs, options.KeepOutputs)
	for _, name := range slices.Sorted(maps.Keys(options.Consts)) {
		x := options.Consts[name]
		fmt.Fprintf(w, "%q %v %v %x\n", name, x.DType, x.Shape, x.Data)
	}
	fmt.Fprintln(w, len(model))
	if _, err := w.Write(model); err != nil {
		return err
	}
	for _, name := range externalFiles(model) {
		// What cannot be read is left for Import to explain.
		if f, err := onnx.OpenExternal(path, name); err == nil {
			n, _ := io.Copy(w, f)
			fmt.Fprintln(w, n, f.Close())
		}
	}
	return nil
}

// externalFiles lists the files that an ONNX model keeps tensors in.
func externalFiles(data []byte) []string {
	const key = "location"
	var model onnxpb.Model
	if !bytes.Contains(data, []byte(key)) || proto.Unmarshal(data, &model) != nil {
		return nil
	}
	names := map[string]bool{}
	_ = protorange.Range(model.ProtoReflect(), func(p protopath.Values) error {
		if m, ok := p.Index(-1).Value.Interface().(interface{ Interface() proto.Message }); ok {
			if t, ok := m.Interface().(*onnxpb.Tensor); ok {
				for _, entry := range t.ExternalData {
					if entry.GetKey() == key {
						names[entry.GetValue()] = true
					}
				}
			}
		}
		return nil
	})
	return slices.Sorted(maps.Keys(names))
}
