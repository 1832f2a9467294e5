package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/tenon/tenon/internal/command/explain"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/pipeline/atomicfile"
	"github.com/tenon/tenon/internal/runtime/engine"
)

// A profile gathers the dispatches of many calls, by kernel.
type profile struct {
	current, last []engine.Dispatch // of a call
	rows          []*profileRow
	byKernel      map[string]*profileRow
	calls         int
	over          bool // later calls are not observed
}

type profileRow struct {
	kernel, arithmetic string
	times              []time.Duration // its total in each call
	dispatches         int
	bytes              int64
	flops              float64
	sources            []*format.Loc
}

// observe only takes a note, since it runs inside the call that is being timed.
func (p *profile) observe(d engine.Dispatch) { p.current = append(p.current, d) }

func (p *profile) discardCall() { p.current, p.last = p.last[:0], p.current }

func (p *profile) endCall() {
	p.calls++
	for _, d := range p.current {
		row := p.byKernel[d.Kernel]
		if row == nil {
			if row = (&profileRow{kernel: d.Kernel, arithmetic: d.Arithmetic}); p.byKernel == nil {
				p.byKernel = map[string]*profileRow{}
			}
			p.byKernel[d.Kernel], p.rows = row, append(p.rows, row)
		}
		for len(row.times) < p.calls {
			row.times = append(row.times, 0)
		}
		row.times[p.calls-1] += d.Elapsed
		row.dispatches++
		row.bytes += int64(d.Bytes)
		row.flops += float64(d.Flops)
		if d.Loc != nil && !slices.Contains(row.sources, d.Loc) {
			row.sources = append(row.sources, d.Loc)
		}
	}
	p.discardCall()
}

// kernelTime is what one kernel takes of a typical call.
type kernelTime struct {
	explain.Time
	Sources []string `json:"sources"`
	Product string   `json:"arithmetic,omitempty"`
}

// kernels lists the kernels, the slowest first, given the time of a whole call.
func (p *profile) kernels(callTime float64) []kernelTime {
	var kernels []kernelTime
	calls := float64(p.calls)
	for _, row := range p.rows {
		times := append(row.times, make([]time.Duration, p.calls-len(row.times))...)
		k := kernelTime{Product: row.arithmetic, Time: explain.Time{Name: row.kernel, Median: quantile(times, 0.5), Dispatches: float64(row.dispatches) / calls}}
		if k.Median > 0 {
			k.Share, k.Bandwidth = k.Median/callTime, float64(row.bytes)/calls/k.Median/1e6
			k.Arithmetic = row.flops / calls / k.Median / 1e6
		}
		for _, loc := range row.sources {
			k.Sources = append(k.Sources, describe(loc))
		}
		kernels = append(kernels, k)
	}
	slices.SortStableFunc(kernels, func(a, b kernelTime) int { return cmp.Compare(b.Median, a.Median) })
	return kernels
}

func describe(loc *format.Loc) string { return strings.Join(loc.Stack(), ", in ") }

func printProfile(w io.Writer, kernels []kernelTime, callTime float64) {
	if len(kernels) == 0 {
		return
	}
	width := len("kernel")
	for _, k := range kernels {
		width = max(width, len(k.Name))
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintf(table, "ms\tshare\tdispatches\tGFLOP/s\tGB/s\t  %-*s  source\n", width, "kernel")
	outside := callTime // Kernels that a GPU overlaps take longer one by one.
	for _, k := range kernels {
		outside -= k.Median
		const shown = 2
		sources := strings.Join(k.Sources[:min(len(k.Sources), shown)], "; ")
		if more := len(k.Sources) - shown; more > 0 {
			sources += fmt.Sprintf("; and %d more", more)
		}
		if k.Product != "" {
			sources = "[" + format.Printable(k.Product) + "] " + sources
		}
		fmt.Fprintf(table, "%.4f\t%.1f%%\t%.0f\t%.1f\t%.1f\t  %-*s  %s\n",
			k.Median, 100*k.Share, k.Dispatches, k.Arithmetic, k.Bandwidth, width, format.Printable(k.Name), sources)
	}
	outside = max(outside, 0)
	fmt.Fprintf(table, "%.4f\t%.1f%%\t\t\t\t  outside kernels\n", outside, 100*outside/callTime)
	_ = table.Flush()
}

// writeTrace writes the last call in the Trace Event format, whose times are microseconds.
func (p *profile) writeTrace(path string) error {
	events := []map[string]any{}
	for _, d := range p.last {
		events = append(events, map[string]any{
			"name": d.Kernel, "ph": "X", "pid": 1, "tid": 1,
			"ts": 1000 * milliseconds(d.Start.Sub(p.last[0].Start)), "dur": 1000 * milliseconds(d.Elapsed),
			"args": map[string]any{"source": describe(d.Loc), "bytes": d.Bytes},
		})
	}
	return atomicfile.Write(path, func(w io.Writer) error { return printJSON(w, map[string]any{"traceEvents": events}) })
}
