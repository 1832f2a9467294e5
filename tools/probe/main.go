//go:build linux

// Command probe measures a module as a program that embeds it would meet it, and prints one JSON object.
//
//	probe [flags] calls MODULE INPUT...   time to the first answer, time of a call, and peak resident memory
//	probe [flags] server MODULE INPUT...  throughput of goroutines against that of processes, and CPU use when idle
//
// The inputs are in order, in the forms that tenon run takes.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/command/tensorfile"
)

var (
	duration   = flag.Duration("duration", 2*time.Second, "how long each measurement takes, after a fifth as long to warm up")
	threads    = flag.Int("threads", 0, "for calls: the most threads that a call uses (default: all)")
	goroutines = flag.Int("goroutines", 8, "for server: how many goroutines call the module")
	processes  = flag.Int("processes", 2, "for server: how many single-threaded processes, and the goroutines' GOMAXPROCS")
)

func main() {
	log.SetFlags(0)
	flag.Usage = func() {
		log.Print("usage: probe [flags] calls|server MODULE INPUT...")
		flag.PrintDefaults()
	}
	flag.Parse()
	measure := map[string]func(*subject) (any, error){"calls": calls, "server": server}[flag.Arg(0)]
	if measure == nil || flag.NArg() < 2 || *duration <= 0 || *goroutines < 1 || *processes < 1 {
		flag.Usage()
		os.Exit(2)
	}
	s, err := open(flag.Arg(1), flag.Args()[2:])
	if err != nil {
		log.Fatal(err)
	}
	report, err := measure(s)
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(report)
	}
	if err != nil {
		log.Fatal(err)
	}
}

// A subject is a module that has answered once.
type subject struct {
	module *tenon.Module
	inputs []*tenon.Tensor
	first  time.Duration // to open it and to make that call
}

func open(path string, values []string) (*subject, error) {
	start := time.Now()
	module, err := tenon.Open(path, tenon.WithThreads(*threads))
	if err != nil {
		return nil, err
	}
	s := &subject{module: module, first: time.Since(start)}
	params := module.Functions()[0].Signature().Inputs
	if len(values) != len(params) {
		return nil, fmt.Errorf("%s has %d inputs, and %d were given", path, len(params), len(values))
	}
	for i, value := range values {
		x, err := tensorfile.Read(value, params[i])
		if err != nil {
			return nil, fmt.Errorf("input %q: %w", params[i].Name, err)
		}
		s.inputs = append(s.inputs, x)
	}
	once, err := s.repeat(0)
	if err != nil {
		return nil, err
	}
	s.first += once[0]
	return s, nil
}

// repeat calls the module for so long, and at least once, and returns the time of each call.
func (s *subject) repeat(d time.Duration) (times []time.Duration, err error) {
	for began := time.Now(); len(times) == 0 || time.Since(began) < d; {
		start := time.Now()
		if _, err := s.module.Run(context.Background(), s.inputs...); err != nil {
			return nil, err
		}
		times = append(times, time.Since(start))
	}
	return times, nil
}

type callsReport struct {
	First  float64 `json:"first_ms"`
	Median float64 `json:"median_ms"`
	Rate   float64 `json:"calls_per_s"`
	Peak   float64 `json:"peak_mb"`
}

func calls(s *subject) (any, error) {
	if _, err := s.repeat(*duration / 5); err != nil {
		return nil, err
	}
	start := time.Now()
	times, err := s.repeat(*duration)
	if err != nil {
		return nil, err
	}
	report := callsReport{First: 1000 * s.first.Seconds(), Rate: float64(len(times)) / time.Since(start).Seconds()}
	slices.Sort(times)
	report.Median = 1000 * times[len(times)/2].Seconds()
	report.Peak, err = peakMegabytes()
	return report, err
}

// peakMegabytes does not ask getrusage, whose peak is at least that of the parent process.
func peakMegabytes() (float64, error) {
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		return 0, err
	}
	var kibibytes float64
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(rest, &kibibytes)
	return kibibytes * 1024 / 1e6, err
}
