package compiler_test

import (
	"bytes"
	"debug/elf"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/compiler"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/testing/clangtest"
)

const memrefs = `
#include <stdint.h>
#define SCALAR(x) float *x##_allocated, float *x, int64_t x##_offset
#define VECTOR(x) SCALAR(x), int64_t x##_size, int64_t x##_stride
#define MATRIX(x) SCALAR(x), int64_t x##_rows, int64_t x##_columns, int64_t x##_down, int64_t x##_across
`

// linking returns a model and the options that link files to it. Each file is a name and then its content.
func linking(t *testing.T, model string, files ...string) (string, compiler.Options) {
	t.Helper()
	clangtest.NeedLinking(t)
	dir, options := t.TempDir(), host
	for file := range slices.Chunk(files, 2) {
		options.Link = append(options.Link, write(t, filepath.Join(dir, file[0]), file[1]))
	}
	return write(t, filepath.Join(dir, "model.mlir"), model), options
}

func floats(t *testing.T, file []byte, inputs ...*tenon.Tensor) (outputs [][]float32) {
	t.Helper()
	for _, y := range must(load(t, file).Run(t.Context(), inputs...))(t) {
		outputs = append(outputs, must(tenon.Values[float32](y))(t))
	}
	return outputs
}

func TestLinkedLayouts(t *testing.T) {
	call := func(n int, operand, result string) string {
		return fmt.Sprintf(`
  %%y%d, %%seen%[1]d = stablehlo.custom_call @scale(%%x, %%by) {
    operand_layouts = [dense<%s> : tensor<2xindex>, dense<> : tensor<0xindex>],
    result_layouts = [dense<%s> : tensor<2xindex>, dense<0> : tensor<1xindex>]
  } : (tensor<?x3xf32>, tensor<f32>) -> (tensor<?x3xf32>, tensor<5xf32>)`, n, operand, result)
	}
	const pair = "tensor<?x3xf32>, tensor<5xf32>"
	model, options := linking(t, `func.func @main(%x: tensor<?x3xf32>, %by: tensor<f32>) -> (`+pair+", "+pair+", "+pair+") {"+
		call(0, "[1, 0]", "[1, 0]")+call(1, "[0, 1]", "[1, 0]")+call(2, "[1, 0]", "[0, 1]")+`
  return %y0, %seen0, %y1, %seen1, %y2, %seen2 : `+pair+", "+pair+", "+pair+"\n}",
		"scale.c", memrefs+`
void scale(MATRIX(y), VECTOR(seen), MATRIX(x), SCALAR(by)) {
  for (int64_t i = 0; i < x_rows; i++)
    for (int64_t j = 0; j < x_columns; j++)
      y[y_offset + i * y_down + j * y_across] = x[x_offset + i * x_down + j * x_across] * by[by_offset];
  seen[0] = x_down, seen[1] = x_across, seen[2] = y_down, seen[3] = y_across, seen[4] = x_allocated[1];
}`)
	file := compile(t, model, options)
	got := fmt.Sprint(floats(t, file, must(tenon.NewTensor([]float32{1, 2, 3, 4, 5, 6}, 2, 3))(t), must(tenon.NewTensor([]float32{10}))(t)))
	const y = "[10 20 30 40 50 60]"
	if want := "[" + y + " [3 1 3 1 2] " + y + " [1 2 3 1 4] " + y + " [3 1 1 2 2]]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if !bytes.Equal(file, compile(t, model, options)) {
		t.Error("compiling again gives other bytes")
	}
}

func TestLinkedFilesKeepTheirPrivateNames(t *testing.T) {
	model, options := linking(t, `
func.func private @second(tensor<f32>) -> tensor<f32>
func.func @main(%x: tensor<f32>) -> (tensor<f32>, tensor<f32>, tensor<f32>) {
  %a = stablehlo.custom_call @first(%x) : (tensor<f32>) -> tensor<f32>
  %b = func.call @second(%x) : (tensor<f32>) -> tensor<f32>
  %c = stablehlo.custom_call @third(%x) : (tensor<f32>) -> tensor<f32>
  return %a, %b, %c : tensor<f32>, tensor<f32>, tensor<f32>
}`,
		"first.c", memrefs+`
static const float zeros[] = {1, 2, 3};
__attribute__((noinline)) static float helper(float x) { return zeros[(int)x]; }
float shared(float x) { return helper(x); }
void first(SCALAR(y), SCALAR(x)) { *y = helper(*x); }`,
		"second.c", memrefs+`
static const float zeros[] = {10, 20, 30};
__attribute__((noinline)) static float helper(float x) { return zeros[(int)x]; }
float shared(float x);
void second(SCALAR(y), SCALAR(x)) { *y = helper(*x) + shared(*x); }`,
		"third.ll", `
define private float @helper(float %x) noinline {
  %y = fmul float %x, 100.0
  ret float %y
}
define void @third(ptr %0, ptr %y, i64 %1, ptr %2, ptr %x, i64 %3) {
  %in = load float, ptr %x
  %out = call float @helper(float %in)
  store float %out, ptr %y
  ret void
}`)
	file := compile(t, model, options)
	if got := fmt.Sprint(floats(t, file, must(tenon.NewTensor([]float32{2}))(t))); got != "[[3] [33] [200]]" {
		t.Errorf("got %s", got)
	}
	code := must(format.Read(file))(t).Programs[0].Variants[0].Executables[0].Code
	for _, symbol := range must(must(elf.NewFile(bytes.NewReader(code)))(t).DynamicSymbols())(t) {
		if !strings.HasPrefix(symbol.Name, "custom_") {
			t.Errorf("the module exports %s", symbol.Name)
		}
	}
}

const callF = `
func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = stablehlo.custom_call @f(%x) : (tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}`

func TestLinkedFilesHaveMathsAndMemory(t *testing.T) {
	model, options := linking(t, callF, "f.c", memrefs+`
#include <math.h>
#include <string.h>
void f(VECTOR(y), VECTOR(x)) {
  float copy[1000] = {0};
  memcpy(copy, x, x_size * sizeof *x);
  for (int64_t i = 0; i < y_size; i++) y[i] = expf(copy[i]) + pow(copy[i], 1.5) + fmaxf(floorf(copy[i + 1]), NAN);
}`)
	options.CPUs = []string{"host", "x86-64", "arm64-neon", "armv7-neon"}
	x := []float32{0.5, 1.5, 2.5}
	for i, y := range floats(t, compile(t, model, options), must(tenon.NewTensor(x, 3))(t))[0] {
		if want := math.Exp(float64(x[i])) + math.Pow(float64(x[i]), 1.5) + float64((i+1)%3); math.Abs(float64(y)-want) > 1e-5 {
			t.Errorf("element %d is %v, want %v", i, y, want)
		}
	}
}

func TestLinkErrors(t *testing.T) {
	const empty = memrefs + "void f(VECTOR(y), VECTOR(x)) {}"
	for want, files := range map[string][]string{
		"give a file of C (.c) or LLVM IR":                     {"f.cpp", empty},
		"f.c:1:11: error: expected":                            {"f.c", "void f() {"},
		"f.ll:1:1: error: expected top-level entity":           {"f.ll", "nonsense"},
		"symbol multiply defined":                              {"f.c", empty, "g.c", empty},
		"takes (ptr, ptr), and is called with (ptr, ptr, i64,": {"f.c", "void f(float *y, float *x) {}"},
		"must return void":                                     {"f.c", memrefs + "int f(VECTOR(y), VECTOR(x)) { return 0; }"},
		"has the variable f.calls":                             {"f.c", memrefs + "void f(VECTOR(y), VECTOR(x)) { static int calls; *y = calls++; }"},
		"no linked file defines puts":                          {"f.c", memrefs + `int puts(const char *); void f(VECTOR(y), VECTOR(x)) { puts(""); }`},
	} {
		model, options := linking(t, callF, files...)
		_, err := compiler.Compile(t.Context(), model, options)
		if first, _, _ := strings.Cut(fmt.Sprint(err), "\n"); !strings.Contains(first, want) {
			t.Errorf("got %v, want %s in the first line", err, want)
		}
	}
}

func TestLinkedResultSizes(t *testing.T) {
	const model = `
func.func @main(%x: tensor<?x2xf32>) -> tensor<?xf32> {
  %rows = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?x2xf32>) -> tensor<i32>
  %shape = stablehlo.reshape %rows : (tensor<i32>) -> tensor<1xi32>
  %y = stablehlo.custom_call @f(CALL) -> tensor<?xf32>
  return %y : tensor<?xf32>
}`
	with := func(call string) (string, compiler.Options) {
		return linking(t, strings.Replace(model, "CALL", call, 1), "f.c",
			memrefs+"void f(VECTOR(y), MATRIX(x)) { for (int64_t i = 0; i < y_size; i++) y[i] = x[i * x_down]; }")
	}
	path, options := with("%x, %shape) {indices_of_shape_operands = dense<1> : tensor<1xi64>} : (tensor<?x2xf32>, tensor<1xi32>")
	if got := fmt.Sprint(floats(t, compile(t, path, options), must(tenon.NewTensor([]float32{1, 2, 3, 4}, 2, 2))(t))); got != "[[1 3]]" {
		t.Errorf("got %s", got)
	}
	for want, attributes := range map[string]string{
		"nothing gives the sizes of result 0": "",
		"must have 1 layouts, not 0":          "{operand_layouts = []}",
		"must list 2 axes, not 1":             "{operand_layouts = [dense<0> : tensor<1xindex>]}",
		"has been named already":              "{operand_layouts = [dense<0> : tensor<2xindex>]}",
	} {
		path, options := with("%x) " + attributes + " : (tensor<?x2xf32>")
		if _, err := compiler.Compile(t.Context(), path, options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
