package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/runtime/engine"
)

type benchCommand struct {
	callFlags
	duration      time.Duration
	json, profile bool
	trace         string
}

func newBenchCommand() *cobra.Command {
	var b benchCommand
	cmd := &cobra.Command{
		Use:     "bench MODEL|MODULE",
		Short:   "Time whole calls of a model or a module",
		Args:    oneFile,
		RunE:    b.run,
		Example: "  tenon bench model.tenon --input image.npy --threads 1 --profile",
	}
	b.add(cmd)
	b.addInventor(cmd)
	flags := cmd.Flags()
	flags.DurationVar(&b.duration, "duration", time.Second, "how long to keep calling, after warming up")
	flags.BoolVar(&b.json, "json", false, "print one JSON object")
	flags.BoolVar(&b.profile, "profile", false, "also time each kernel, which slows the calls a little")
	flags.StringVar(&b.trace, "trace", "", "write the kernels of the last call to `FILE`, for Perfetto")
	return cmd
}

type benchReport struct {
	Device   string       `json:"device"`
	Function string       `json:"function"`
	Shapes   [][]int      `json:"input_shapes"`
	Median   float64      `json:"median_ms"`
	Min      float64      `json:"min_ms"`
	P90      float64      `json:"p90_ms"`
	Calls    int          `json:"calls"`
	Kernels  []kernelTime `json:"kernels,omitempty"`
}

func (b *benchCommand) run(cmd *cobra.Command, args []string) error {
	if b.duration <= 0 {
		return usagef("--duration is %v: give a positive time, such as 1s", b.duration)
	}
	var options []tenon.Option
	var profile profile
	if b.profile || b.trace != "" {
		options = append(options, func(o *engine.Options) {
			o.Observe, o.Unobserved = profile.observe, func() bool { return profile.over }
		})
	}
	c, err := b.prepare(cmd, args[0], options...)
	if err != nil {
		return err
	}
	defer c.module.Close()
	times, err := c.time(cmd.Context(), b.duration, profile.discardCall, profile.endCall)
	if err == nil && options != nil && c.module.Device() != "cpu" {
		// A GPU that times each kernel also waits for each, so whole calls are timed apart.
		profile.over = true
		times, err = c.time(cmd.Context(), b.duration, func() {}, func() {})
	}
	if err != nil {
		return err
	}
	report := benchReport{
		Device: c.module.Device(), Function: c.function.Name(), Shapes: [][]int{},
		Median: quantile(times, 0.5), Min: quantile(times, 0), P90: quantile(times, 0.9), Calls: len(times),
	}
	for _, x := range c.inputs {
		report.Shapes = append(report.Shapes, shapeOf(x))
	}
	if b.profile {
		report.Kernels = profile.kernels(report.Median)
	}
	if b.trace != "" {
		if err := profile.writeTrace(b.trace); err != nil {
			return err
		}
	}
	if b.json {
		return printJSON(cmd.OutOrStdout(), report)
	}
	printProfile(cmd.OutOrStdout(), report.Kernels, report.Median)
	fmt.Fprintf(cmd.OutOrStdout(), "median %.4g ms, min %.4g ms, p90 %.4g ms, over %d calls on %s\n",
		report.Median, report.Min, report.P90, report.Calls, report.Device)
	return nil
}

// time warms up, and then returns the time of each call. It calls one of two functions after each.
func (c *call) time(ctx context.Context, duration time.Duration, warming, timed func()) ([]time.Duration, error) {
	if _, err := c.repeat(ctx, duration/5, warming); err != nil {
		return nil, c.explain(err)
	}
	return c.repeat(ctx, duration, timed)
}

// repeat calls the function for so long, and at least once, and returns the time of each call.
func (c *call) repeat(ctx context.Context, duration time.Duration, after func()) (times []time.Duration, err error) {
	for began := time.Now(); len(times) == 0 || time.Since(began) < duration; after() {
		start := time.Now()
		if _, err := c.function.Run(ctx, c.inputs...); err != nil {
			return nil, err
		}
		times = append(times, time.Since(start))
	}
	return times, nil
}

// quantile sorts times, and returns in milliseconds the one that the fraction q of them lie below.
func quantile(times []time.Duration, q float64) float64 {
	slices.Sort(times)
	return milliseconds(times[int(q*float64(len(times)))])
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func printJSON(w io.Writer, value any) error {
	var text strings.Builder
	e := json.NewEncoder(&text)
	e.SetIndent("", "  ")
	e.SetEscapeHTML(false)
	if err := e.Encode(value); err != nil {
		return err
	}
	_, err := io.WriteString(w, inert(text.String()))
	return err
}
