package main

import (
	"archive/zip"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"
)

// zipped returns an archive of members, given as names and contents in turn.
func zipped(members ...string) string {
	var file strings.Builder
	archive := zip.NewWriter(&file)
	for i := 0; i < len(members); i += 2 {
		member, _ := archive.Create(members[i])
		fmt.Fprint(member, members[i+1])
	}
	_ = archive.Close()
	return file.String()
}

func TestNPZ(t *testing.T) {
	enterScratch(t)
	array := func(value string) string {
		command(t, "run sub.onnx --device ref --output-dir . --input 1xf32="+value+" --input 1xf32=0", statusDone)
		return readFile(t, "output_0.npy")
	}
	one, five := array("1"), array("5")
	writeFile(t, "named.npz", zipped("y.npy", one, "x.npy", five))
	writeFile(t, "unnamed.NPZ", zipped("arr_0.npy", five, "arr_1.npy", one))
	writeFile(t, "lone.npz", zipped("image.npy", five))
	writeFile(t, "neg.mlir", negate)
	for _, inputs := range []string{"named.npz", "unnamed.NPZ", "y=named.npz --input x=lone.npz"} {
		wantOutput(t, "run sub.onnx --device ref --input "+inputs, "{4}")
	}
	wantOutput(t, "run neg.mlir --device ref --input lone.npz", "{-5}")
	wantFailure(t, "run sub.onnx --device ref --input x=unnamed.NPZ", statusFailed, `no array "x": its arrays are ["arr_0" "arr_1"]`)
	wantFailure(t, "run sub.onnx --device ref --input lone.npz", statusFailed, `there is no input "image"`)
	command(t, "compile sub.onnx -o fixed.tenon --cpu host --const y=named.npz", statusDone)
	wantOutput(t, "run fixed.tenon --input lone.npz", "{4}")
}

const negate = `// A comment
module {
  func.func @main(%x: tensor<1xf32>) -> tensor<1xf32> {
    %y = stablehlo.negate %x : tensor<1xf32> loc(#loc1)
    return %y : tensor<1xf32>
  }
}
#loc1 = loc("neg")`

func TestFilesAsUsersSaveThem(t *testing.T) {
	enterScratch(t)
	command(t, "run sub.onnx --device ref --output-dir . --input 1xf32=2 --input 1xf32=0", statusDone)
	folder := "My Models (é)"
	if err := os.Mkdir(folder, 0o700); err != nil {
		t.Fatal(err)
	}
	input, module := filepath.Join(folder, "an input.NPY"), filepath.Join(folder, "a module.TENON")
	writeFile(t, input, readFile(t, "output_0.npy"))
	crlf := strings.ReplaceAll(negate, "\n", "\r\n")
	for name, c := range map[string]struct {
		content string
		more    []string
	}{
		"crlf.mlir":     {content: crlf},
		"UTF-8 BOM.txt": {content: "\ufeff" + crlf},
		"UTF-16.MLIR":   {content: "\xff\xfe" + strings.Join(strings.Split(crlf, ""), "\x00") + "\x00"},
		"a model.ONNX":  {readFile(t, "sub.onnx"), []string{"--input", "1xf32=4"}},
	} {
		model := filepath.Join(folder, name)
		writeFile(t, model, c.content)
		var out strings.Builder
		execute(t.Context(), []string{"compile", model, "-o", module, "--cpu", "host"}, &out, &out)
		execute(t.Context(), append([]string{"run", module, "--input", input}, c.more...), &out, &out)
		if !strings.HasSuffix(out.String(), ": f32[1] {-2}\n") || strings.Count(out.String(), "\n") != 1 {
			t.Errorf("%s: %s", name, &out)
		}
	}
}

func TestImpostors(t *testing.T) {
	enterScratch(t)
	const pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"
	for content, want := range map[string]string{
		pointer:                                  "is a Git LFS pointer",
		"\ufeff\r\n\r\n<!DOCTYPE html><html>":    "is a web page",
		"<?xml version='1.0'?><Error/>":          "a server's error page",
		zipped("model/data.pkl", "\x80\x02"):     "is a PyTorch checkpoint",
		"\x80\x02\x8a\x0al\xfc\x9cF\xf9 j\xa8P":  "as PyTorch's older checkpoints are",
		zipped("config.json", "{}"):              "is a zip archive",
		"\x08\x00\x00\x00\x00\x00\x00\x00{\"a\"": "is a safetensors file",
		"\x1c\x00\x00\x00TFL3":                   "is a TensorFlow Lite model",
		"\x93NUMPY\x01\x00":                      "give it with --input",
	} {
		for _, name := range []string{"model.onnx", "model.mlir", "model.tenon", "model.pt"} {
			writeFile(t, name, content)
			wantFailure(t, "run "+name, statusFailed, want)
		}
	}
	writeFile(t, "weights", pointer)
	wantFailure(t, "run external.onnx --device ref", statusFailed, `the file "weights", which is a Git LFS pointer`)
}

func TestEveryCutModelIsRefused(t *testing.T) {
	enterScratch(t)
	for name, whole := range map[string]string{"cut.mlir": negate, "cut.onnx": readFile(t, "sub.onnx")} {
		for length := range len(whole) {
			writeFile(t, name, whole[:length])
			if _, stderr := command(t, "inspect "+name, statusFailed); stderr == "" {
				t.Errorf("with %d bytes: %q", length, whole[:length])
			}
		}
	}
}

// hostile is a name, in the escapes of protobuf text, that means something to terminals, LLVM, shells and messages.
const hostile = `\x1b]0;t\x07\r\nforged\xc2\x9b\xe2\x80\xae\xff\"; @f(){} %s ../`

func TestNamesStayText(t *testing.T) {
	enterScratch(t)
	named := strings.NewReplacer("NAME", hostile)
	const inputs = `
		input {name: "xNAME" type {tensor_type {elem_type: 1 shape {dim {dim_param: "NAME"}}}}}
		input {name: "yNAME" type {tensor_type {elem_type: 1 shape {dim {dim_param: "NAME2"}}}}}
		output {name: "zNAME"}`
	for name, nodes := range map[string]string{
		"good.onnx":      `node {op_type: "Sub" name: "NAME" input: ["xNAME", "yNAME"] output: "zNAME"}`,
		"ill-typed.onnx": `node {op_type: "Det" name: "NAME" input: "xNAME" output: "zNAME"}`,
		"unknown.onnx":   `node {op_type: "NAME" domain: "NAME" input: "xNAME" output: "zNAME"}`,
		"attribute.onnx": `node {op_type: "Gelu" input: "xNAME" output: "zNAME" attribute {name: "approximate" s: "NAME"}}`,
		"cycle.onnx":     `node {op_type: "NAME" input: "zNAME" output: "zNAME"}`,
	} {
		writeModel(t, name, named.Replace(nodes+inputs))
	}
	const mlirName = `\1B]0;t\07\0D\0Aforged\C2\9B\FF`
	writeFile(t, "import.mlir", strings.NewReplacer("@log", `@"`+mlirName+`"`, "@main", `@"f`+mlirName+`"`).Replace(logs))
	writeFile(t, "unknown.mlir", `func.func @main() { "`+mlirName+`"() : () -> () // `+"\x1b[2J\u009b\n return }")
	for line, status := range map[string]int{
		"compile good.onnx -o good.tenon --dump-ir ir --cpu host": statusDone,
		"compile import.mlir -o import.tenon --cpu host":          statusDone,
	} {
		wantInert(t, line, status)
	}
	for _, model := range []string{"good.onnx", "good.tenon", "import.mlir", "import.tenon"} {
		wantInert(t, "inspect "+model, statusDone)
		wantInert(t, "inspect --json "+model, statusDone)
		wantInert(t, "run "+model, statusFailed)
		wantInert(t, "run "+model+" --input 2xf32=1 --input 3xf32=1", statusFailed)
	}
	for _, model := range []string{"ill-typed.onnx", "unknown.onnx", "attribute.onnx", "cycle.onnx", "unknown.mlir"} {
		wantInert(t, "inspect --json "+model, statusFailed)
	}
	wantInert(t, "run good.onnx --device ref --input 2xf32=1 --input 3xf32=1", statusFailed)
	wantInert(t, "run good.tenon --input 2xf32=1 --input 2xf32=1", statusDone)
	wantInert(t, "bench good.tenon --duration 1ms --profile", statusDone)
	wantInert(t, "verify good.onnx", statusDone)
	code, _ := filepath.Glob("ir/*.ll")
	for _, path := range code {
		if strings.Contains(readFile(t, path), "forged") {
			t.Errorf("%s holds a name from the model", path)
		}
	}
	if len(code) == 0 {
		t.Error("no LLVM IR was dumped")
	}
}

func wantInert(t *testing.T, line string, status int) {
	t.Helper()
	stdout, stderr := command(t, line, status)
	acts := func(r rune) bool { return !unicode.IsGraphic(r) && r != '\n' && r != '\t' }
	if text := stdout + stderr; strings.ContainsFunc(text, acts) || strings.Contains(text, "\nforged") || strings.Contains(text, "\xff") {
		t.Errorf("tenon %s printed %q", line, text)
	}
}
