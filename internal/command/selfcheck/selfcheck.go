// Package selfcheck runs StableHLO files that check their own results, as those of StableHLO's test suite do.
package selfcheck

import (
	"context"
	"fmt"
	"strings"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/frontend/stablehlo"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/pipeline/convert"
	"github.com/tenon/tenon/internal/runtime/engine"
)

// Report counts what ran.
type Report struct{ Checks, Dispatches int }

// Loader makes a program ready to run on some device.
type Loader func(m *hlo.Module, options ...tenon.Option) (*tenon.Module, error)

// Run runs the tests of a file, up to the first check that fails. The error for a value that is off
// begins with "check failed". It is an error too if no check runs.
func Run(ctx context.Context, path string, load Loader) (Report, error) {
	var report Report
	suite, err := stablehlo.ImportSuite(path)
	if err != nil {
		return report, err
	}
	nothing := fmt.Errorf("%s checks nothing: main, or else a function without arguments, must reach a check.expect_ op", path)
	if len(suite.Checks) == 0 {
		return report, nothing
	}
	var failure error // as it is before the runtime wraps it
	resolve := func(name string, _ tenon.Signature) (tenon.ImportFunc, error) {
		check, ok := suite.Checks[name]
		if !ok {
			return nil, nil
		}
		return func(_ context.Context, args []*tenon.Tensor) ([]*tenon.Tensor, error) {
			report.Checks++
			want := check.Want
			if want == nil {
				want = convert.Literal(args[1])
			}
			if err := compare(check, convert.Literal(args[0]), want); err != nil {
				failure = fmt.Errorf("check failed: %w\n\t%s", err, strings.Join(check.Loc.Stack(), "\n\tcalled from "))
			}
			return nil, failure
		}, nil
	}
	count := func(o *engine.Options) { o.Observe = func(engine.Dispatch) { report.Dispatches++ } }
	m, err := load(suite.Module, tenon.WithImportResolver(resolve), count)
	if err != nil {
		return report, fmt.Errorf("%s: %w", path, err)
	}
	defer m.Close()
	for _, test := range suite.Tests {
		if err := run(ctx, m, test); failure != nil {
			return report, failure
		} else if err != nil {
			return report, fmt.Errorf("%s: %w", path, err)
		}
	}
	if report.Checks == 0 {
		return report, nothing
	}
	return report, nil
}

func run(ctx context.Context, m *tenon.Module, test stablehlo.Test) error {
	f, err := m.Function(test.Function)
	if err != nil {
		return err
	}
	inputs := make([]*tenon.Tensor, len(test.Inputs))
	for i, x := range test.Inputs {
		if inputs[i], err = convert.Tensor(x); err != nil {
			return err
		}
	}
	_, err = f.Run(ctx, inputs...)
	return err
}
