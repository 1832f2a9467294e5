package main

import (
	"fmt"
	"html"
	"net/url"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// browse opens a page in Chromium, which can reach no host, runs a script after the page's own, and returns the lines
// that the script gave to say.
func browse(t *testing.T, page, script string) []string {
	t.Helper()
	browsers := []string{"chromium", "google-chrome", "chromium-browser"}
	i := slices.IndexFunc(browsers, func(name string) bool { _, err := exec.LookPath(name); return err == nil })
	if i < 0 {
		t.Skip("there is no Chromium to open the page in: tools/install browser")
	}
	const before = `<script>const said = []; onerror = (message) => { said.push(message) }</script>`
	after := `<script>const say = (...words) => said.push(words.join(" ")), all = (s) => [...document.querySelectorAll(s)];
		const texts = (s) => all(s).map((e) => e.textContent).join("|");
		const type = (s, value) => { $(s).value = value; $(s).dispatchEvent(new Event("input", {bubbles: true})) };` + script + `</script>
		<script>document.body.replaceChildren(Object.assign(document.createElement("samp"), {textContent: said.join("\n")}))</script>`
	writeFile(t, "driven.html", strings.Replace(readFile(t, page), "<body>", "<body>"+before, 1)+after)
	path, _ := filepath.Abs("driven.html")
	dom, err := exec.CommandContext(t.Context(), browsers[i], "--headless", "--no-sandbox", "--disable-gpu", "--no-first-run",
		"--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND",
		"--user-data-dir="+t.TempDir(), "--window-size=1400,900", "--dump-dom", (&url.URL{Scheme: "file", Path: path}).String()).Output()
	said := regexp.MustCompile(`(?s)<samp>(.*)</samp>`).FindSubmatch(dom)
	if err != nil || said == nil {
		t.Fatalf("%s: %v: %.500s", browsers[i], err, dom)
	}
	return strings.Split(html.UnescapeString(string(said[1])), "\n")
}

func wantLines(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

const markup = `</script><img src=x onerror=said.push('ran')><!--`

// residualLayers returns a graph of four nodes for each layer, on a matrix with 64 bytes in each of its n rows.
func residualLayers(layers int) string {
	var b strings.Builder
	for i := range layers {
		b.WriteString(strings.NewReplacer("#", fmt.Sprint(i), "@", fmt.Sprint(i+1)).Replace(`
			node {op_type: "MatMul" name: "layer#/product" input: ["x#", "w"] output: "p#"}
			node {op_type: "Tanh" name: "layer#/tanh" input: "p#" output: "t#"}
			node {op_type: "Softmax" name: "layer#/softmax" input: "t#" output: "s#"}
			node {op_type: "Add" name: "layer#/add" input: ["s#", "x#"] output: "x@"}`))
	}
	fmt.Fprintf(&b, `node {op_type: "Neg" name: %q input: "x%d" output: %[1]q} output {name: %[1]q}
		input {name: "x0" type {tensor_type {elem_type: 1 shape {dim {dim_param: %[1]q} dim {dim_value: 16}}}}}
		input {name: "w" type {tensor_type {elem_type: 1 shape {dim {dim_value: 16} dim {dim_value: 16}}}}}`, markup, layers)
	return b.String()
}

func TestPageOfALargeModel(t *testing.T) {
	enterScratch(t)
	writeModel(t, "deep.onnx", residualLayers(500))
	profile, _ := command(t, "bench deep.onnx --input 5x16xf32=1 --input 16x16xf32=0 --profile --json --duration 1ms", statusDone)
	writeFile(t, "profile.json", "\ufeff"+profile)
	command(t, "inspect deep.onnx --html deep.html --profile profile.json", statusDone)
	wantLines(t, browse(t, "deep.html", `
		say($("#summary").textContent.replace(/ of \d+ kernels.*/, ""), all("#steps li").length, all("#edges path").length);
		say(texts("#steps li:first-child .chips span"));
		say(texts("#steps li:last-child .chips span"));
		say(all("#kernels .share").every((cell) => /^\d+\.\d%$/.test(cell.textContent)), all("#kernels .share").length > 1);
		type("#search", "LAYER400/add");
		const row = $("#steps .selected").getBoundingClientRect(), view = $("#graph").getBoundingClientRect();
		say($("#found").textContent, all("#steps li:not(.missed)").length, row.top > view.top && row.bottom < view.bottom);
		say(texts("#detail li"), all("#edges .selected").length, all("#memory .selected").length);
		document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "ArrowUp", bubbles: true}));
		say(texts("#detail li"), all("#detail pre")[0].textContent.includes("tanh"), /\tret|needs objdump/.test(all("#detail pre")[2].textContent));
		say(/Contraction[^]*Height=\d/.test(all("#detail pre")[1].textContent));
		$("#steps li").click();
		say(texts("#detail li"));
		say(texts("#sizes label"), $("#sizes input").value, $("#peak").textContent);
		type("#sizes input", 1000);
		say($("#peak").textContent, all("img").length);`),
		"2,001 nodes in 1,000 dispatches 1000 999",
		"x0|w|MatMul|Tanh",
		"Softmax|Add|Neg|"+markup,
		"true true",
		"1 found 1 true",
		`Softmax "layer400/softmax"|Add "layer400/add" 3 3`,
		`MatMul "layer400/product"|Tanh "layer400/tanh" true true`,
		"true",
		`MatMul "layer0/product"|Tanh "layer0/tanh"`,
		markup+" 5 at most 960 B at once, in 1,000 buffers",
		"at most 192 kB at once, in 1,000 buffers 0")

	wantFailure(t, "inspect sub.onnx --html sub.html --profile profile.json", statusFailed, "which sub.onnx lacks: take it of the same model")
	wantFailure(t, "inspect sub.onnx --html sub.html --profile deep.html", statusFailed, "deep.html is not a profile")
	wantFailure(t, "inspect sub.onnx --profile profile.json", statusUsage, "add --html FILE")
	wantFailure(t, "inspect sub.onnx --html ./sub.onnx", statusUsage, "would overwrite")
}

const loopAndBranch = `
func.func @main(%x: tensor<8xf32>, %n: tensor<i32>, %p: tensor<i1>) -> tensor<8xf32> {
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:2 = stablehlo.while(%i = %one, %y = %x) : tensor<i32>, tensor<8xf32> cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %j = stablehlo.add %i, %one : tensor<i32>
    %z = stablehlo.sine %y : tensor<8xf32>
    stablehlo.return %j, %z : tensor<i32>, tensor<8xf32>
  }
  %b = "stablehlo.if"(%p) ({
    %l = stablehlo.custom_call @log(%r#1) : (tensor<8xf32>) -> tensor<8xf32>
    stablehlo.return %l : tensor<8xf32>
  }, {
    %e = stablehlo.exponential %r#1 : tensor<8xf32>
    stablehlo.return %e : tensor<8xf32>
  }) : (tensor<i1>) -> tensor<8xf32>
  %a = stablehlo.abs %b : tensor<8xf32>
  return %a : tensor<8xf32>
}
func.func @same(%x: tensor<8xf32>) -> tensor<8xf32> {
  return %x : tensor<8xf32>
}`

func TestPageOfAModuleWithControlFlow(t *testing.T) {
	enterScratch(t)
	writeFile(t, "flow.mlir", loopAndBranch)
	command(t, "compile flow.mlir -o flow.tenon --cpu host", statusDone)
	command(t, "inspect flow.tenon --html flow.html", statusDone)
	wantLines(t, browse(t, "flow.html", `
		say(texts("#steps .within"), texts("#steps .node"), all("#edges path").length);
		say($("#peak").textContent);
		$("#function").selectedIndex = 1;
		$("#function").dispatchEvent(new Event("change"));
		say(texts("option"), $("#detail").textContent);`),
		"loop|if|else sine|exponential|custom_call|abs 3",
		"at most 64 B at once, in 3 buffers, beside 1 whose size is known only at run time",
		"main on cpu|same on cpu This function dispatches no kernel.")
}
