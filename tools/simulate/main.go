// Command simulate estimates a module's speed-up on more threads than this machine has.
//
//	simulate [flags] MODULE INPUT...
//
// It cuts each dispatch of a call as the runtime would for that many threads, times every part on one thread, and replays
// those times under the runtime's policy for stealing. What happens between dispatches stays serial. Threads are taken not
// to slow each other, so the result shows how well the work divides, and is an upper bound for a real machine.
//
// The inputs are in order, in the forms that tenon run takes.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/command/tensorfile"
)

var (
	threads = flag.Int("threads", 32, "how many threads to simulate")
	rounds  = flag.Int("rounds", 5, "how many calls to time; each part counts with its least time")
	miss    = flag.Duration("miss", 100*time.Nanosecond, "what it costs to look at another thread's share")
	barrier = flag.Duration("barrier", time.Microsecond, "what it costs to start the threads on a dispatch and see them finish")
	listed  = flag.Int("kernels", 8, "how many kernels to list, of those that lose the most time")
)

func main() {
	log.SetFlags(0)
	flag.Usage = func() {
		log.Print("usage: simulate [flags] MODULE INPUT...")
		flag.PrintDefaults()
	}
	if flag.Parse(); flag.NArg() < 1 || *threads < 1 || *threads > 1<<12 || *rounds < 1 || *listed < 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(flag.Arg(0), flag.Args()[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(path string, values []string) error {
	r, err := installRecorder()
	if err != nil {
		return err
	}
	m, err := tenon.Open(path, tenon.WithThreads(1))
	if err != nil {
		return err
	}
	defer func() { _ = m.Close() }()
	if len(m.Functions()) == 0 {
		return fmt.Errorf("%s has no function", path)
	}
	f := m.Functions()[0]
	params := f.Signature().Inputs
	if len(values) != len(params) {
		return fmt.Errorf("the module takes %d inputs, and %d were given", len(params), len(values))
	}
	inputs := make([]*tenon.Tensor, len(params))
	for i, value := range values {
		if inputs[i], err = tensorfile.Read(value, params[i]); err != nil {
			return err
		}
	}
	call := func() error {
		_, err := f.Run(context.Background(), inputs...)
		return err
	}
	var alone, shared trace
	for range *rounds {
		if err := cmp.Or(r.record(&alone, 1, call), r.record(&shared, *threads, call)); err != nil {
			return err
		}
	}
	if len(alone.dispatches) != len(shared.dispatches) {
		return errVaries
	}
	report(alone, shared)
	return nil
}

func report(alone, shared trace) {
	type total struct{ alone, shared time.Duration }
	const host = "between dispatches"
	whole := total{alone.between, alone.between}
	kernels := map[string]total{host: whole}
	for i, d := range shared.dispatches {
		one, many := replay(alone.dispatches[i].parts, 1, 0, 0), replay(d.parts, d.threads, *miss, *barrier)
		kernels[d.kernel] = total{kernels[d.kernel].alone + one, kernels[d.kernel].shared + many}
		whole = total{whole.alone + one, whole.shared + many}
	}
	row := func(name string, t total) {
		fmt.Printf("%12.3f %12.3f %9.1f  %s\n", t.alone.Seconds()*1e3, t.shared.Seconds()*1e3, float64(t.alone)/float64(max(t.shared, 1)), name)
	}
	lost := func(name string) time.Duration {
		return kernels[name].shared - kernels[name].alone/time.Duration(*threads)
	}
	names := slices.SortedFunc(maps.Keys(kernels), func(a, b string) int { return cmp.Or(cmp.Compare(lost(b), lost(a)), cmp.Compare(a, b)) })
	fmt.Printf("%12s %12s %9s\n", "ms on 1", fmt.Sprint("ms on ", *threads), "speed-up")
	row(fmt.Sprintf("the call, of %d dispatches", len(shared.dispatches)), whole)
	for _, name := range names[:min(len(names), *listed)] {
		row(name, kernels[name])
	}
}
