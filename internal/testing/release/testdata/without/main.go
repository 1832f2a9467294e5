// This program reads a file and prints, as one that imports tenon would anyway.
package main

import (
	"context"
	"fmt"
	"os"
)

func main() {
	data, err := os.ReadFile(os.Args[1])
	fmt.Println(context.Background(), data, err)
}
