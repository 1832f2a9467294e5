package stablehlo

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/frontend"
	"github.com/tenon/tenon/internal/testing/hostile"
)

// FuzzImport holds a damaged program to an error or one that compiles. Most changes of bytes break the syntax,
// so a seed other than 0 also edits whole words. The small modules of $TENON_STABLEHLO_TESTS, if it is set, join
// the corpus.
func FuzzImport(f *testing.F) {
	paths, _ := filepath.Glob("testdata/*/*.mlir")
	if root := os.Getenv("TENON_STABLEHLO_TESTS"); root != "" {
		more, _ := filepath.Glob(filepath.Join(root, "*", "*.mlir"))
		paths = append(paths, more...)
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		for module := range strings.SplitSeq(string(text), "// -----") {
			if len(module) < 3000 || strings.HasPrefix(path, "testdata") {
				f.Add(module, uint64(len(module)))
			}
		}
	}
	f.Fuzz(func(t *testing.T, text string, seed uint64) {
		if seed != 0 {
			text = editWords(text, rand.New(rand.NewPCG(seed, 0)))
		}
		im, err := parse("model.mlir", []byte(text))
		if err == nil {
			if strings.Contains(text, "check.") {
				_, err = im.lowerSuite()
			} else {
				_, err = im.lowerModule(frontend.Options{})
			}
		}
		if err == nil {
			if err := hostile.DryRun(t.Context(), im.out); err != nil {
				t.Errorf("%v\n%s", err, text)
			}
		} else if err.Error() == "" { // which also quotes the line at fault
			t.Error("the error is empty")
		}
	})
}

// Each kind of word is replaced by another of its kind in the text, or by one of its extras.
var wordKinds = []struct {
	pattern *regexp.Regexp
	extras  string
}{
	{regexp.MustCompile(`\b\d+`), "0 1 2 3 -1 65 65536 2147483647 4294967296 140737488355328 9223372036854775807 -9223372036854775808"},
	{regexp.MustCompile(`\d+x`), "0x 1x ?x ?x 2x2x 1000000x 2147483648x"},
	{regexp.MustCompile(`\[[\d, ]*\]`), "[] [0] [1,0] [0,0] [-1] [0,1,2,3]"},
	{regexp.MustCompile(`(i|ui|f|bf)\d+\b`), "i1 i4 ui64 f8E5M2 f64 complex<f32> index"},
	{regexp.MustCompile(`tensor<[^<>]*>`), "tensor<f32> tensor<?xi64> tensor<0xi1> tuple<> !stablehlo.token"},
	{regexp.MustCompile(`%\w+`), "%0"},
	{regexp.MustCompile(`@\w+`), "@main"},
	{regexp.MustCompile(`(stablehlo|chlo)\.\w+`), "stablehlo.reshape stablehlo.convert stablehlo.sort stablehlo.while stablehlo.tuple chlo.top_k"},
	{regexp.MustCompile(`\w+ = (\[[^\]]*\]|[\w<>: ]+),`), ","},
}

func editWords(text string, random *rand.Rand) string {
	for range 1 + random.IntN(3) {
		kind := wordKinds[random.IntN(len(wordKinds))]
		places := kind.pattern.FindAllStringIndex(text, -1)
		if len(places) == 0 {
			continue
		}
		at, other := places[random.IntN(len(places))], places[random.IntN(len(places))]
		choices := strings.Fields(kind.extras)
		choices = append(choices, slices.Repeat([]string{text[other[0]:other[1]]}, len(choices)/2+1)...)
		// Replacing a word everywhere keeps types in agreement.
		if word := choices[random.IntN(len(choices))]; random.IntN(2) == 0 {
			text = strings.ReplaceAll(text, text[at[0]:at[1]], word)
		} else {
			text = text[:at[0]] + word + text[at[1]:]
		}
	}
	return text
}
