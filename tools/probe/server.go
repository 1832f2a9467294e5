//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"flag"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"
	"time"
)

type serverReport struct {
	Processes  float64 `json:"processes_calls_per_s"`
	Goroutines float64 `json:"goroutines_calls_per_s"`
	Ratio      float64 `json:"ratio"`
	Idle       float64 `json:"idle_cpu_percent"` // of one processor, from the moment that a lone call returns
}

func server(s *subject) (_ any, err error) {
	var report serverReport
	runtime.GOMAXPROCS(*processes)
	if report.Processes, err = sum(*processes, processRate); err != nil {
		return nil, err
	}
	if _, err := s.goroutinesRate(*duration / 5); err != nil {
		return nil, err
	}
	if report.Goroutines, err = s.goroutinesRate(*duration); err != nil {
		return nil, err
	}
	report.Ratio = report.Goroutines / report.Processes
	report.Idle, err = s.idlePercent()
	return report, err
}

// sum runs n measurements at once, and adds them up.
func sum(n int, measure func() (float64, error)) (total float64, err error) {
	var wg sync.WaitGroup
	var mu sync.Mutex
	for range n {
		wg.Go(func() {
			x, failure := measure()
			mu.Lock()
			defer mu.Unlock()
			total, err = total+x, errors.Join(err, failure)
		})
	}
	wg.Wait()
	return total, err
}

// processRate returns the calls that a single-threaded copy of this program makes in a second.
func processRate() (float64, error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	cmd := exec.Command(self, append([]string{"-duration", duration.String(), "calls"}, flag.Args()[1:]...)...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "GOMAXPROCS=1"), os.Stderr
	output, err := cmd.Output()
	if err != nil {
		return 0, err
	}
	var report callsReport
	err = json.Unmarshal(output, &report)
	return report.Rate, err
}

func (s *subject) goroutinesRate(d time.Duration) (float64, error) {
	start := time.Now()
	count, err := sum(*goroutines, func() (float64, error) {
		times, err := s.repeat(d)
		return float64(len(times)), err
	})
	return count / time.Since(start).Seconds(), err
}

func (s *subject) idlePercent() (float64, error) {
	if _, err := s.repeat(0); err != nil {
		return 0, err
	}
	var before, after syscall.Rusage
	err := syscall.Getrusage(syscall.RUSAGE_SELF, &before)
	time.Sleep(*duration)
	err = errors.Join(err, syscall.Getrusage(syscall.RUSAGE_SELF, &after))
	used := after.Utime.Nano() + after.Stime.Nano() - before.Utime.Nano() - before.Stime.Nano()
	return 100 * float64(used) / float64(*duration), err
}
