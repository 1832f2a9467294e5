// Package schema holds the FlatBuffers accessors for the index of a module file. They check nothing.
package schema

//go:generate flatc --go --gen-onefile --go-namespace schema module.fbs
//go:generate gofmt -w module_generated.go
