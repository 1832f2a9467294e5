package tenon_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/compiler"
	"github.com/tenon/tenon/graph"
)

// compileRowSums stands for 'tenon compile': it writes a module, which sums the rows of a matrix.
func compileRowSums() (path string, remove func()) {
	dir, err := os.MkdirTemp("", "")
	if err != nil {
		log.Fatal(err)
	}
	g, path := graph.New(), filepath.Join(dir, "sums.tenon")
	g.Output("sums", g.Input("x", tenon.Float32, "rows", 3).Sum(1))
	if err := g.Save(context.Background(), path, compiler.Options{CPUs: []string{"host"}}); err != nil {
		log.Fatal(err)
	}
	return path, func() { _ = os.RemoveAll(dir) }
}

func Example() {
	path, remove := compileRowSums()
	defer remove()

	m, err := tenon.Open(path)
	if err != nil {
		log.Fatal(err)
	}
	defer m.Close()
	x, _ := tenon.NewTensor([]float32{1, 2, 3, 4, 5, 6}, 2, 3)
	out, err := m.Run(context.Background(), x)
	if err != nil {
		log.Fatal(err)
	}
	sums, _ := tenon.Values[float32](out[0])
	fmt.Println(m.Functions()[0].Signature(), sums)
	// Output: (f32[rows,3]) -> (f32[rows]) [6 15]
}

func ExampleFunction_RunInto() {
	path, remove := compileRowSums()
	defer remove()

	m, err := tenon.Open(path, tenon.WithThreads(1))
	if err != nil {
		log.Fatal(err)
	}
	defer m.Close()
	sums := make([]float32, 2)
	x, _ := tenon.NewTensor([]float32{1, 2, 3, 4, 5, 6}, 2, 3)
	y, _ := tenon.NewTensor(sums, 2)
	if err := m.Functions()[0].RunInto(context.Background(), []*tenon.Tensor{y}, x); err != nil {
		log.Fatal(err)
	}
	fmt.Println(sums)
	// Output: [6 15]
}
