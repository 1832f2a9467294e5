package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/command/tensorfile"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/literal"
	"github.com/tenon/tenon/internal/pipeline/convert"
)

// A testCase is a module with its inputs, and what the CPU makes of them.
type testCase struct {
	module           string
	inputs, expected []*tenon.Tensor
	tolerance        float64
}

// An input is a file, or else is drawn evenly from a range.
type input struct {
	File      string
	Shape     []int
	Low, High float64
}

func readCase(ctx context.Context, folder string) (*testCase, error) {
	var described struct {
		Tolerance float64
		Inputs    []input
	}
	if err := readJSON(filepath.Join(folder, "case.json"), &described); err != nil {
		return nil, err
	}
	c := &testCase{module: filepath.Join(folder, "model.tenon"), tolerance: described.Tolerance}
	m, err := tenon.Open(c.module)
	if err != nil {
		return nil, err
	}
	defer m.Close()
	params := m.Functions()[0].Signature().Inputs
	if len(params) != len(described.Inputs) {
		return nil, fmt.Errorf("the module takes %d inputs, and the case has %d", len(params), len(described.Inputs))
	}
	c.inputs = make([]*tenon.Tensor, len(params))
	for i, in := range described.Inputs {
		if in.File != "" {
			c.inputs[i], err = tensorfile.Read(filepath.Join(folder, in.File), params[i])
		} else {
			c.inputs[i], err = in.draw(dtype.Type(params[i].DType), uint64(i))
		}
		if err != nil {
			return nil, err
		}
	}
	c.expected, err = m.Run(ctx, c.inputs...)
	return c, err
}

func (in input) draw(t dtype.Type, seed uint64) (*tenon.Tensor, error) {
	x, random := literal.New(t, in.Shape...), rand.New(rand.NewPCG(seed, 0))
	for i := range x.Len() {
		if f := in.Low + (in.High-in.Low)*random.Float64(); t.Is(dtype.Float) {
			x.SetFloat(i, f)
		} else {
			x.SetInt(i, int64(math.Round(f)))
		}
	}
	return convert.Tensor(x)
}

// bytes is the least memory that a call touches.
func (c *testCase) bytes() (n int) {
	for _, x := range slices.Concat(c.inputs, c.expected) {
		n += len(x.Bytes())
	}
	return n
}

// compare returns the greatest of the outputs' errors, each as a norm over that of what is expected.
func (c *testCase) compare(outputs []*tenon.Tensor) (worst float64, err error) {
	for i, output := range outputs {
		if output, err = output.Download(); err != nil {
			return 0, err
		}
		if output.String() != c.expected[i].String() {
			return 0, fmt.Errorf("output %d is %v, and on the CPU %v", i, output, c.expected[i])
		}
		got, want := convert.Literal(output), convert.Literal(c.expected[i])
		var errors, squares float64
		for k := range want.Len() {
			w := want.Float(k)
			d := got.Float(k) - w
			errors, squares = errors+d*d, squares+w*w
		}
		if squares == 0 || math.IsNaN(squares) || math.IsInf(squares, 0) {
			return 0, fmt.Errorf("output %d is all zeros or not finite on the CPU, so it tests nothing", i)
		}
		relative := math.Sqrt(errors / squares)
		if worst = max(worst, relative); math.IsNaN(relative) || relative > c.tolerance {
			return 0, fmt.Errorf("output %d has a relative error of %.1e: it is %v, and on the CPU %v", i, relative, got, want)
		}
	}
	return worst, nil
}
