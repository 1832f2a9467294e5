package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/compiler"
	_ "github.com/tenon/tenon/driver/cuda" // registers itself
	"github.com/tenon/tenon/internal/pipeline"
	"github.com/tenon/tenon/internal/pipeline/jit"
	"github.com/tenon/tenon/internal/runtime/hal"
)

// device is the --device flag, and loads source programs for what it names.
type device struct{ loader jit.Loader }

func deviceNames() []string { return append(hal.Targets(), "auto", jit.Reference) }

func (d *device) addFlag(cmd *cobra.Command) {
	d.loader.Device = "cpu"
	cmd.Flags().Var(d, "device", "where to run: "+strings.Join(deviceNames(), ", ")+", or one that doctor lists, such as vulkan:1")
}

func (d *device) String() string { return d.loader.Device }

func (d *device) Type() string { return "NAME" }

func (d *device) Set(name string) error {
	if !slices.Contains(deviceNames(), name) && !slices.Contains(hal.Targets(), hal.TargetOf(name)) {
		return fmt.Errorf("the devices are %s", strings.Join(deviceNames(), ", "))
	}
	d.loader.Device = name
	return nil
}

// load compiles a program for the device. Where there is no toolchain, it warns and uses the reference evaluator.
func (d *device) load(cmd *cobra.Command, p jit.Program, options ...tenon.Option) (*tenon.Module, error) {
	progress := startProgress(cmd.ErrOrStderr())
	defer progress.stop()
	d.loader.Observe = func(e pipeline.Event) {
		progress.observe(compiler.Event{Pass: e.Pass, Done: e.Done, Total: e.Total, Elapsed: e.Elapsed})
	}
	if cmd.Name() != "bench" && cmd.Name() != "verify" { // The evaluator's time and results would pass for the device's.
		d.loader.Fallback = func(reason error) {
			fmt.Fprintf(cmd.ErrOrStderr(), "warning: using the reference evaluator, which is slow: %v\n", reason)
		}
	}
	return d.loader.Load(cmd.Context(), p, options...)
}
