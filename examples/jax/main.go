// Command jax trains a small network to tell a disc from the square around it. The network and its gradient are
// written in JAX, and export.py has put them in model.mlir, so no Python is needed here.
//
//	go run ./examples/jax examples/jax/model.mlir
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/compiler"
)

const (
	steps    = 2000
	batch    = 128
	logEvery = 200
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Print("usage: jax model.mlir")
		os.Exit(2)
	}
	if err := run(context.Background(), os.Args[1], os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, path string, out io.Writer) error {
	// A program that must run without clang embeds the output of "tenon compile" instead.
	compiled, err := compiler.Compile(ctx, path, compiler.Options{CPUs: []string{"host"}})
	if err != nil {
		return err
	}
	var module bytes.Buffer
	if err := compiled.Write(&module); err != nil {
		return err
	}
	m, err := tenon.Load(module.Bytes(), tenon.WithImport("log", "(i32[], f32[], f32[]) -> ()", logTo(out)))
	if err != nil {
		return err
	}
	defer m.Close()
	return train(ctx, m)
}

// logTo returns the function that each step calls with its number, its loss and its accuracy.
func logTo(out io.Writer) tenon.ImportFunc {
	return func(_ context.Context, args []*tenon.Tensor) ([]*tenon.Tensor, error) {
		step, err0 := tenon.Values[int32](args[0])
		loss, err1 := tenon.Values[float32](args[1])
		accuracy, err2 := tenon.Values[float32](args[2])
		err := errors.Join(err0, err1, err2)
		if err == nil && (step[0] == 1 || step[0]%logEvery == 0) {
			_, err = fmt.Fprintf(out, "step %4d  loss %.3f  accuracy %.2f\n", step[0], loss[0], accuracy[0])
		}
		return nil, err
	}
}

func train(ctx context.Context, m *tenon.Module) error {
	initialise, err0 := m.Function("init")
	step, err1 := m.Function("step")
	seed, err2 := tenon.NewTensor([]uint32{1})
	if err := errors.Join(err0, err1, err2); err != nil {
		return err
	}
	state, err := initialise.Run(ctx, seed)
	if err != nil {
		return err
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range steps {
		data, err := sample(random)
		if err != nil {
			return err
		}
		if state, err = step.Run(ctx, append(data, state...)...); err != nil {
			return err
		}
	}
	return nil
}

// sample returns points in a square, and the label 1 for those in a disc of about half its area.
func sample(random *rand.Rand) ([]*tenon.Tensor, error) {
	points, labels := make([]float32, 0, 2*batch), make([]int32, batch)
	for i := range labels {
		x, y := 2*random.Float32()-1, 2*random.Float32()-1
		if points = append(points, x, y); x*x+y*y < 0.64 {
			labels[i] = 1
		}
	}
	p, err0 := tenon.NewTensor(points, batch, 2)
	l, err1 := tenon.NewTensor(labels, batch)
	return []*tenon.Tensor{p, l}, errors.Join(err0, err1)
}
