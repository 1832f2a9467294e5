package compiler_test

import (
	"bytes"
	"context"
	"fmt"
	"log"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/compiler"
)

func ExampleCompile() {
	options := compiler.Options{CPUs: []string{"host"}}
	compiled, err := compiler.Compile(context.Background(), "../examples/digits/digits.onnx", options)
	if err != nil {
		log.Fatal(err)
	}
	var file bytes.Buffer // or compiled.Save("digits.tenon"), and later tenon.Open
	if err := compiled.Write(&file); err != nil {
		log.Fatal(err)
	}
	m, err := tenon.Load(file.Bytes())
	if err != nil {
		log.Fatal(err)
	}
	defer m.Close()
	fmt.Println(m.Functions()[0].Signature())
	// Output: (f32[batch,1,28,28]) -> (f32[batch,10])
}
