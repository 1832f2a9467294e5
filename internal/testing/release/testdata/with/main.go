// This program is the one in ../without, and also runs a module.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/tenon/tenon"
)

func main() {
	data, _ := os.ReadFile(os.Args[1])
	m, _ := tenon.Load(data)
	defer m.Close()
	x, _ := tenon.NewTensor([]float32{1}, 1)
	outputs, _ := m.Run(context.Background(), x)
	fmt.Println(tenon.Values[float32](outputs[0]))
}
