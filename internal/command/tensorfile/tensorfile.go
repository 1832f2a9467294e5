// Package tensorfile reads and writes the values of the command line: NumPy's .npy and .npz files, ONNX's .pb
// files, and literals such as 2x2xf32=1,2,3,4. It also makes them up.
package tensorfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/frontend/filetype"
	"github.com/tenon/tenon/internal/frontend/onnx/onnxpb"
	"github.com/tenon/tenon/internal/ir/literal"
	"github.com/tenon/tenon/internal/pipeline/atomicfile"
	"github.com/tenon/tenon/internal/pipeline/convert"
)

const valueAdvice = "a value is a .npy, .npz or .pb file, or a literal such as 2x2xf32=1,2,3,4 or i64=7"

// Input is a value for one input of a function.
type Input struct {
	Name  string // may be empty
	Value string // a literal or a path
	Array string // which array of a .npz file; if empty, the one with the input's name or else the only one

	piped *pipedValue // set if Value is neither a literal nor a plain file
}

// A pipedValue is what a pipe held, for an input that is read more than once.
type pipedValue struct {
	once   sync.Once
	tensor *tenon.Tensor
	err    error
}

// Read returns the input's value.
func (in Input) Read(want tenon.Param) (*tenon.Tensor, error) {
	want.Name = cmp.Or(in.Array, want.Name)
	if in.piped == nil {
		return Read(in.Value, want)
	}
	in.piped.once.Do(func() { in.piped.tensor, in.piped.err = Read(in.Value, want) })
	return in.piped.tensor, in.piped.err
}

// isPlainFile tells a file from a pipe, which can be read only once.
func isPlainFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// Split divides [NAME=]VALUE. Names, paths and literals may all hold an equals sign, so the value is the longest
// tail that is a literal or a file that exists. Failing that, it is what follows the first equals sign.
func Split(arg string) (name, value string) {
	for start := range len(arg) {
		if start > 0 && arg[start-1] != '=' {
			continue
		}
		if _, err := os.Stat(arg[start:]); err == nil || isLiteral(arg[start:]) {
			return arg[:max(start-1, 0)], arg[start:]
		}
	}
	if name, value, ok := strings.Cut(arg, "="); ok {
		return name, value
	}
	return "", arg
}

// Read returns the value that a literal spells or a file holds. Files do not always say what they hold, so want
// supplies the rest: whether a .pb is a sequence or an optional, the types that NumPy stores as raw bytes, and
// which array of a .npz file is meant.
func Read(value string, want tenon.Param) (*tenon.Tensor, error) {
	if isLiteral(value) {
		x, err := parseLiteral(value)
		if err != nil {
			return nil, fmt.Errorf("literal %s: %w", value, err)
		}
		return convert.Tensor(x)
	}
	data, err := os.ReadFile(value)
	if err != nil {
		return nil, fmt.Errorf("%w; %s", err, valueAdvice)
	}
	t, err := decode(data, strings.ToLower(filepath.Ext(value)), want)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", value, err)
	}
	return t, nil
}

func decode(data []byte, extension string, want tenon.Param) (*tenon.Tensor, error) {
	if what := cmp.Or(filetype.Download(data), filetype.Checkpoint(data)); what != nil {
		return nil, fmt.Errorf("it is %w", what)
	}
	if bytes.HasPrefix(data, []byte(zipMagic)) {
		var err error
		if data, err = extractNPY(data, want.Name); err != nil {
			return nil, err
		}
		extension = ".npy"
	}
	switch {
	case extension == ".npy" || bytes.HasPrefix(data, []byte(npyMagic)):
		x, err := decodeNPY(data, dtype.Type(want.DType))
		if err != nil {
			return nil, err
		}
		return convert.Tensor(x)
	case extension == ".pb":
		return decodePB(data, want)
	}
	return nil, errors.New("it is not a tensor file: " + valueAdvice)
}

func kindOf(p tenon.Param) format.Param {
	return format.Param{Name: p.Name, Sequence: p.Sequence, Optional: p.Optional}
}

func decodePB(data []byte, want tenon.Param) (*tenon.Tensor, error) {
	v, err := onnxpb.ReadValue(data, kindOf(want))
	if err != nil || v.Absent {
		return nil, err
	}
	items := make([]*tenon.Tensor, len(v.Tensors))
	for i, x := range v.Tensors {
		if items[i], err = convert.Tensor(x); err != nil {
			return nil, err
		}
	}
	if want.Sequence {
		return tenon.NewSequence(want.DType, items...)
	}
	if len(items) != 1 {
		return nil, fmt.Errorf("it holds a sequence of %d tensors, and one tensor is wanted", len(items))
	}
	return items[0], nil
}

// Write saves t, the value of p, in the format that the path's extension names: .npy or .pb.
func Write(path string, t *tenon.Tensor, p tenon.Param) error {
	return atomicfile.Write(path, func(w io.Writer) error {
		if filepath.Ext(path) == ".pb" {
			return encodePB(w, t, p)
		}
		if t == nil || t.IsSequence() {
			return fmt.Errorf("%q is %v, which a .npy file cannot hold: use --output-format pb", p.Name, t)
		}
		return encodeNPY(w, convert.Literal(t))
	})
}

func encodePB(w io.Writer, t *tenon.Tensor, p tenon.Param) error {
	v := onnxpb.Value{Absent: t == nil}
	switch {
	case t == nil:
	case t.IsSequence():
		for _, item := range t.Items() {
			v.Tensors = append(v.Tensors, convert.Literal(item))
		}
	default:
		v.Tensors = []*literal.Tensor{convert.Literal(t)}
	}
	data, err := onnxpb.WriteValue(v, kindOf(p))
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}
