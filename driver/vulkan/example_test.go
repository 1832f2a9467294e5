package vulkan_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tenon/tenon"
	_ "github.com/tenon/tenon/driver/vulkan"
	"github.com/tenon/tenon/graph"
)

// With the driver imported, the device "auto" is a Vulkan GPU where the machine has one, and otherwise the CPU. The device
// "vulkan" would be an error there.
func Example() {
	g := graph.New()
	x := g.Input("x", tenon.Float32, 2, 2)
	g.Output("square", x.MatMul(x))

	ctx := context.Background()
	m, err := g.Compile(ctx, tenon.WithDevice("auto"))
	if err != nil {
		log.Fatal(err)
	}
	defer m.Close()
	matrix, _ := tenon.NewTensor([]float32{1, 2, 3, 4}, 2, 2)
	out, err := m.Run(ctx, matrix)
	if err != nil {
		log.Fatal(err)
	}
	square, _ := tenon.Values[float32](out[0])
	fmt.Println(square)
	// Output: [7 10 15 22]
}
