package selfcheck

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/pipeline/reference"
)

func runText(t *testing.T, text string, load Loader) (Report, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "test.mlir")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Run(t.Context(), path, load)
}

func TestComparisons(t *testing.T) {
	const (
		eq         = "check.expect_eq %got, %want"
		almost     = "check.expect_almost_eq %got, %want"
		almostCall = "stablehlo.custom_call @check.expect_almost_eq(%got, %want)"
		near       = "check.expect_close %got, %want"
		nearCall   = "stablehlo.custom_call @check.expect_close(%got, %want)"
	)
	for _, c := range []struct{ check, of, got, want, failure string }{
		{eq, "2xf32", "[0.0, 0x7FC00000]", "[-0.0, 0xFFC00001]", ""},
		{eq, "2x2xi64", "[[1, 1], [9007199254740993, 1]]", "[[1, 1], [9007199254740992, 1]]", "element [1 0] is 9007199254740993, want 9007199254740992; 1 of 4"},
		{eq, "f32", "1.0", "0x7FC00000", "element [] is 1, want NaN"},
		{almost, "f64", "1.0", "1.00009", ""},
		{almost, "f64", "1.0", "1.0002", "0.0002 away where 0.0001 is allowed"},
		{almost + ", tolerance = 0.5", "f64", "1.0", "1.4", ""},
		{almostCall, "f64", "1.0", "1.0009", ""},
		{almostCall, "2xcomplex<f32>", "(1.0, 2.0)", "[(1.0, 2.0), (1.0, 2.01)]", "element [1] is (1+2i), want (1+2.01i)"},
		{near, "f32", "0x3F800000", "0x3F800002", "2 ULP away where 1 are allowed"},
		{near + ", min_ulp_difference = 1", "f32", "1.0", "1.0", "0 ULP away where it must be at least 1"},
		{nearCall, "f16", "0x8001", "0x0002", ""},
		{nearCall, "f16", "0x8002", "0x0002", "4 ULP away where 3 are allowed"},
		{nearCall, "f16", "0x7BFF", "0x7C00", "is 65504, want +Inf"},
	} {
		report, err := runText(t, fmt.Sprintf(`func.func @main() {
			%%got = stablehlo.constant dense<%s> : tensor<%[3]s>
			%%want = stablehlo.constant dense<%[2]s> : tensor<%[3]s>
			%[4]s : (tensor<%[3]s>, tensor<%[3]s>) -> ()
			return
		}`, c.got, c.want, c.of, c.check), reference.Load)
		if c.failure == "" && (err != nil || report.Checks != 1) {
			t.Errorf("%+v: ran %+v, with the error %v", c, report, err)
		}
		if message := fmt.Sprint(err); c.failure != "" &&
			(!strings.HasPrefix(message, "check failed: ") || !strings.Contains(message, c.failure) || !strings.Contains(message, "test.mlir:4:4")) {
			t.Errorf("%+v: the error is %v", c, err)
		}
	}
}

func TestFilesThatCheckNothingFail(t *testing.T) {
	for _, text := range []string{
		`func.func @main() { return }`,
		`func.func @main() { return }
		 func.func @ignored() { %0 = stablehlo.iota dim = 0 : tensor<1xi32> check.expect_eq %0, %0 : tensor<1xi32> return }`,
		`func.func @main() {
			%no = stablehlo.constant dense<false> : tensor<i1>
			"stablehlo.if"(%no) ({ check.expect_eq %no, %no : tensor<i1> stablehlo.return }, { stablehlo.return }) : (tensor<i1>) -> ()
			return
		}`,
	} {
		if _, err := runText(t, text, reference.Load); err == nil || !strings.Contains(err.Error(), "checks nothing") {
			t.Errorf("%s: the error is %v", text, err)
		}
	}
}

func TestConstantsAreHiddenUnlessTheyAreSizes(t *testing.T) {
	ops := map[hlo.Op]int{}
	_, err := runText(t, `func.func @main() {
		%x = stablehlo.constant dense<[1.0, 4.0]> : tensor<2xf32>
		%shape = stablehlo.constant dense<[2, 1]> : tensor<2xi32>
		%roots = stablehlo.sqrt %x : tensor<2xf32>
		%y = stablehlo.dynamic_reshape %roots, %shape : (tensor<2xf32>, tensor<2xi32>) -> tensor<?x?xf32>
		check.expect_eq_const %y, dense<[[1.0], [2.0]]> : tensor<2x1xf32>
		return
	}`, func(m *hlo.Module, options ...tenon.Option) (*tenon.Module, error) {
		for v := range m.Funcs[0].Body.All() {
			ops[v.Op]++
		}
		return reference.Load(m, options...)
	})
	if err != nil || ops[hlo.Sqrt] != 1 || ops[hlo.Read] != 0 {
		t.Errorf("the ops are %v and the error is %v, want a sqrt that is not folded, and no size read", ops, err)
	}
}
