package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/compiler"
	"github.com/tenon/tenon/internal/command/verify"
	"github.com/tenon/tenon/internal/frontend/source"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/machine"
	"github.com/tenon/tenon/internal/pipeline/calibrate"
	"github.com/tenon/tenon/internal/pipeline/jit"
)

type verifyCommand struct {
	callFlags
	tolerance float64
}

func newVerifyCommand() *cobra.Command {
	var v verifyCommand
	cmd := &cobra.Command{
		Use:   "verify MODEL",
		Short: "Hold a device to the reference evaluator, and name the first node that differs",
		Args:  oneFile,
		RunE:  v.run,
		Example: `  tenon verify model.onnx --dim batch=4
  tenon verify model.onnx --device vulkan --input image.npy
  tenon verify model.onnx --precision int8 --input tokens.npz`,
	}
	v.add(cmd)
	v.addInventor(cmd)
	cmd.Flags().Float64Var(&v.tolerance, "tolerance", 0, "the greatest relative `ERROR` of a float (default: 0.001 for a model in f32)")
	return cmd
}

func (v *verifyCommand) run(cmd *cobra.Command, args []string) error {
	switch kind, _ := source.Detect(args[0]); {
	case v.device.String() == jit.Reference:
		return usagef("verify compares a device with %s: name another", jit.Reference)
	case !(v.tolerance >= 0):
		return usagef("--tolerance is %v: give a number such as 1e-3", v.tolerance)
	case kind == source.Module:
		return fmt.Errorf("verify needs a source model, and %s is a compiled module", args[0])
	}
	c, err := v.prepare(cmd, args[0])
	if err != nil {
		return err
	}
	defer c.module.Close()
	model, err := source.Import(args[0], c.fixed)
	if err != nil {
		return err
	}
	if precision := verify.ReducedPrecision(model, machine.Precision(v.precision)); precision != "" {
		return v.reportAccuracy(cmd, c, model, precision)
	}
	if !cmd.Flags().Changed("tolerance") {
		v.tolerance = verify.DefaultTolerance(model)
	}
	both := verify.Call{
		Source: model, Function: c.function.Name(), Inputs: c.inputs, Tolerance: v.tolerance,
		Load: func(m *hlo.Module) (*tenon.Module, error) {
			program := jit.File(args[0], c.fixed)
			if m != model { // Parts of a model are not worth their room in the cache.
				program = jit.Program{Import: func() (*hlo.Module, error) { return m, nil }}
			}
			program.Precision = machine.Precision(v.precision)
			return v.device.load(cmd, program, v.options()...)
		},
	}
	outputs, err := both.Outputs(cmd.Context())
	if err != nil {
		return c.explain(err)
	}
	for i, p := range c.function.Signature().Outputs {
		verdict := "ok"
		if outputs[i].Error > v.tolerance {
			verdict = "differs"
		}
		fmt.Fprintf(cmd.OutOrStdout(), "%s %s: error %.2g, tolerance %g\n", verdict, outputName(p, i), outputs[i].Error, v.tolerance)
	}
	if verify.Worst(outputs).Error <= v.tolerance {
		return nil
	}
	node, how, err := both.FirstDifference(cmd.Context(), outputs)
	if err != nil {
		return fmt.Errorf("%s differs from the reference: %s\nthe search for the node failed: %w", &v.device, how.Where, err)
	}
	return c.explain(fmt.Errorf("%s first differs from the reference at %s\n%s", &v.device, describe(node), how.Where))
}

// reportAccuracy is run for a precision below f32. Every layer then differs from the reference, so it judges whole outputs.
func (v *verifyCommand) reportAccuracy(cmd *cobra.Command, c *call, model *hlo.Module, precision machine.Precision) error {
	if !cmd.Flags().Changed("tolerance") {
		v.tolerance = cmp.Or(v.maxError, verify.ReducedTolerances[precision])
	}
	both := verify.Call{Source: model, Function: c.function.Name(), Inputs: c.inputs}
	outputs, err := both.Accuracy(cmd.Context(), c.function)
	if err != nil {
		return c.explain(err)
	}
	for i, a := range outputs {
		verdict := "ok"
		if a.RelativeError() > v.tolerance {
			verdict = "differs"
		}
		figures := compiler.Accuracy{Output: outputName(c.function.Signature().Outputs[i], i), Error: a.RelativeError(), Cosine: a.Cosine(), Agreement: a.Agreement()}
		fmt.Fprintf(cmd.OutOrStdout(), "%s %s, tolerance %g\n", verdict, describeAccuracy(figures), v.tolerance)
	}
	if worst := calibrate.Worst(outputs); worst > v.tolerance {
		return fmt.Errorf("in %s, %s is %.2g from the reference: bound that with --calibrate and --max-error, or use --precision f32", precision, &v.device, worst)
	}
	return nil
}
