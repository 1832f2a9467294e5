// Command check is the GPU kit's runner. It holds one case on each GPU to the CPU, times it, and prints a row for each.
// Without a case it prints the heading of those rows.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tenon/tenon"
	_ "github.com/tenon/tenon/driver/cuda"
	_ "github.com/tenon/tenon/driver/vulkan"
	"github.com/tenon/tenon/internal/runtime/hal"
)

const row = "%-24s %-9s %8s %8s %10s %8s %10s %9s\n"

func main() {
	devices := flag.String("devices", "", "the devices, with commas between (default: every GPU but software ones)")
	peer := flag.String("peer", "", "a JSON `file` with the peer's milliseconds for each case")
	duration := flag.Duration("duration", 500*time.Millisecond, "how long to time each")
	flag.Parse()
	if err := run(flag.Arg(0), *devices, *peer, *duration); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(folder, deviceList, peerFile string, duration time.Duration) error {
	devices, err := choose(deviceList)
	if err != nil {
		return err
	}
	if folder == "" {
		fmt.Printf(row, "case", "device", "error", "load, s", "call, ms", "GB/s", "peer, ms", "speed-up")
		return nil
	}
	peer := map[string]float64{}
	if peerFile != "" {
		if err := readJSON(peerFile, &peer); err != nil {
			return err
		}
	}
	c, err := readCase(context.Background(), folder)
	if err != nil {
		return fmt.Errorf("%s on the CPU: %w", folder, err)
	}
	var failures []error
	for _, device := range devices {
		r, err := c.try(context.Background(), device, duration)
		if err != nil {
			failures = append(failures, fmt.Errorf("%-24s %-9s FAILED: %w", folder, device, err))
			continue
		}
		ms, peerTime, speedUp := r.call.Seconds()*1000, "", ""
		if theirs, ok := peer[filepath.Base(folder)]; ok {
			peerTime, speedUp = fmt.Sprintf("%.4f", theirs), fmt.Sprintf("%.2f", theirs/ms)
		}
		fmt.Printf(row, folder, device, fmt.Sprintf("%.0e", r.worst), fmt.Sprintf("%.2f", r.load.Seconds()),
			fmt.Sprintf("%.4f", ms), fmt.Sprintf("%.0f", float64(c.bytes())/ms/1e6), peerTime, speedUp)
	}
	return errors.Join(failures...)
}

func choose(list string) ([]string, error) {
	if list != "" {
		return strings.Split(list, ","), nil
	}
	devices, reasons := hal.Rank(hal.Targets())
	var names []string
	for _, d := range devices {
		if d.Info().Kind < hal.CPU {
			names = append(names, d.Info().ID())
		}
	}
	if names == nil {
		return nil, errors.Join(errors.New("this machine has no GPU that Tenon can use; to try a software one, name it in DEVICES"), reasons)
	}
	return names, nil
}

func readJSON(path string, into any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

type result struct {
	worst      float64       // error
	load, call time.Duration // to the first answer, and of the median call
}

// try checks a call with tensors in host memory. It then times calls with all of them on the device, which the driver
// replays, and checks the last of those too.
func (c *testCase) try(ctx context.Context, device string, duration time.Duration) (r result, err error) {
	start := time.Now()
	m, err := tenon.Open(c.module, tenon.WithDevice(device))
	if err != nil {
		return r, err
	}
	defer m.Close()
	outputs, err := m.Run(ctx, c.inputs...)
	if r.load = time.Since(start); err == nil {
		r.worst, err = c.compare(outputs)
	}
	if err != nil {
		return r, err
	}

	// The outputs start as zeros, so that calls which write nothing show.
	for _, x := range outputs {
		clear(x.Bytes())
	}
	resident := slices.Concat(c.inputs, outputs)
	for i, x := range resident {
		if resident[i], err = m.Upload(x); err != nil {
			return r, err
		}
		defer resident[i].Release()
	}
	inputs, outputs := resident[:len(c.inputs)], resident[len(c.inputs):]
	var times []time.Duration
	for _, phase := range []time.Duration{duration / 3, duration} { // to warm up, and then to measure
		times = nil
		for began := time.Now(); len(times) < 2 || time.Since(began) < phase; {
			start := time.Now()
			if err := m.Functions()[0].RunInto(ctx, outputs, inputs...); err != nil {
				return r, err
			}
			times = append(times, time.Since(start))
		}
	}
	slices.Sort(times)
	worst, err := c.compare(outputs)
	if err != nil {
		return r, fmt.Errorf("with tensors on the device: %w", err)
	}
	return result{max(r.worst, worst), r.load, times[len(times)/2]}, nil
}
