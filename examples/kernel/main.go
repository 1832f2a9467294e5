// Kernel draws the Mandelbrot set with two custom kernels. One, written as a Go callback, counts the steps that each point takes
// to escape. The other, written in C, dithers the shades. Ordinary operations lie before and between them.
//
//	go run ./examples/kernel
package main

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"slices"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/graph"
)

//go:embed c/dither.c
var ditherInC []byte

const (
	rows, columns = 21, 72
	mostSteps     = 40
	shades        = " .:-=+*#%@"
)

// escape counts, for each point re + i·im, the steps of z = z² + c that keep z within 2 of the origin. A loop of tensor
// operations would take every point through as many steps as the slowest; here each vector of points stops by itself.
func escape(g *graph.Graph, re, im graph.Value) graph.Value {
	const lanes = 8
	return g.Kernel("escape", func(k *graph.Kernel) {
		row, column := k.Parallel(im.Size(0)), k.Parallel(re.Size(0).Add(lanes-1).Div(lanes)).Mul(lanes)
		cx, cy := k.Operand(re).LoadVector(lanes, column), k.Operand(im).Load(row)
		zero := g.Zeros(tenon.Float32, lanes)
		x, y, steps := zero, zero, zero
		near := func() graph.Value { return x.Mul(x).Add(y.Mul(y)).Le(4).And(steps.Lt(mostSteps)) }
		g.While(func() graph.Value { return near().Any() }, func() {
			steps = graph.Where(near(), steps.Add(1), steps)
			x, y = x.Mul(x).Sub(y.Mul(y)).Add(cx), x.Mul(y).Mul(2).Add(cy)
		}, &x, &y, &steps)
		k.Result(tenon.Float32, im.Size(0), re.Size(0)).Store(steps, row, column)
	}).At(0)
}

func dither(g *graph.Graph, image graph.Value) graph.Value {
	return g.Kernel("dither", func(k *graph.Kernel) {
		k.Result(tenon.Uint8, image.Shape()...)
		k.Operand(image)
		k.Operand(g.Const(len(shades) - 1).As(tenon.Float32))
		k.CallLinked("dither")
	}).At(0)
}

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) error {
	dir, err := os.MkdirTemp("", "")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	source := filepath.Join(dir, "dither.c")
	if err := os.WriteFile(source, ditherInC, 0o600); err != nil {
		return err
	}

	g := graph.New()
	g.Link(source)
	span := func(from, to float64, n int) graph.Value {
		return g.Arange(n).As(tenon.Float32).Mul((to - from) / float64(n-1)).Add(from)
	}
	steps := escape(g, span(-2.1, 0.7, columns), span(-1.1, 1.1, rows))
	g.Output("picture", g.Const([]byte(shades)).At(dither(g, steps.Sub(1).Div(mostSteps-1))))

	m, err := g.Compile(ctx)
	if err != nil {
		return err
	}
	defer m.Close()
	picture, err := m.Run(ctx)
	if err != nil {
		return err
	}
	for line := range slices.Chunk(picture[0].Bytes(), columns) {
		fmt.Fprintf(out, "%s\n", line)
	}
	return nil
}
