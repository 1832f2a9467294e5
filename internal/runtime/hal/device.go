package hal

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tenon/tenon/internal/format"
)

// Info describes a device.
type Info struct {
	Target   string // of the programs that it runs
	Ordinal  int    // its place in its driver's list
	Name     string // as its maker gives it
	Kind     Kind
	Memory   int64    // in bytes
	Driver   string   // the name and version of the system's driver, for people
	Arch     string   // what to compile for, as in format.Variant: "amd64" or "sm_90"
	Features []string // those that it has of what a variant may need
}

// ID returns the name by which users choose the device: "cpu", or one like "vulkan:1".
func (i Info) ID() string {
	if i.Kind == CPU {
		return i.Target
	}
	return i.Target + ":" + strconv.Itoa(i.Ordinal)
}

// Kind is a class of devices. The kinds are in order of preference.
type Kind int

// The kinds of device.
const (
	Discrete Kind = iota
	Integrated
	CPU
	Software // a GPU that the CPU emulates, which is slower than the CPU's own code
)

func (k Kind) String() string {
	return [...]string{"discrete GPU", "integrated GPU", "CPU", "software GPU"}[k]
}

// A Driver lists its devices, the same ones each time, or says why it has none and what would give it some.
type Driver func() ([]Device, error)

var drivers = map[string]Driver{}

// Register makes a driver serve the programs of one target. It is for init functions.
func Register(target string, d Driver) { drivers[target] = d }

// Targets lists the targets that have a driver.
func Targets() []string { return SortedKeys(drivers) }

// Devices lists the devices of a target. There is at least one, or an error.
func Devices(target string) ([]Device, error) {
	driver, ok := drivers[target]
	switch {
	case !ok && (target == "vulkan" || target == "cuda"):
		return nil, fmt.Errorf("this program has no driver for %s: import _ %q", target, "github.com/tenon/tenon/driver/"+target)
	case !ok:
		return nil, fmt.Errorf("there is no driver for device %q: this program has %s", target, strings.Join(Targets(), ", "))
	}
	devices, err := driver()
	if err == nil && len(devices) == 0 {
		err = fmt.Errorf("this machine has no %s device", target)
	}
	return devices, err
}

// TargetOf returns the target of a device's name: "vulkan" of "vulkan:1".
func TargetOf(name string) string {
	target, _, _ := strings.Cut(name, ":")
	return target
}

// Find returns the device with a name like "vulkan:1", or the best of those of a target like "vulkan".
func Find(name string) (Device, error) {
	target, number, numbered := strings.Cut(name, ":")
	devices, err := Devices(target)
	if err != nil {
		return nil, err
	}
	if !numbered {
		return slices.MinFunc(devices, compare), nil
	}
	var have []string
	for i, d := range devices {
		if number == strconv.Itoa(i) {
			return d, nil
		}
		have = append(have, fmt.Sprintf("%s (%s)", d.Info().ID(), d.Info().Name))
	}
	return nil, fmt.Errorf("there is no device %q: this machine has %s", name, strings.Join(have, ", "))
}

// Rank lists the devices of targets, the best first. The error says why any of the targets has none.
func Rank(targets []string) ([]Device, error) {
	var all []Device
	var errs []error
	for _, target := range targets {
		devices, err := Devices(target)
		all, errs = append(all, devices...), append(errs, err)
	}
	sortFew(all, compare)
	return all, errors.Join(errs...)
}

// compare puts the better device first. Among equals the order of the targets' names puts CUDA before Vulkan, which
// on the same GPU is the faster.
func compare(x, y Device) int {
	a, b := x.Info(), y.Info()
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Target, b.Target), cmp.Compare(a.Ordinal, b.Ordinal))
}

// Program returns the first of a module's programs that has a variant which a device can run, and that variant. A program with
// no kernel needs none.
func Program(m *format.Module, d Device) (*format.Program, *format.Variant, error) {
	var all []format.Variant
	for i := range m.Programs {
		if p := &m.Programs[i]; p.Target == d.Info().Target {
			if variant, err := d.Choose(p.Variants); err == nil || len(p.Kernels) == 0 {
				return p, variant, nil
			}
			all = append(all, p.Variants...)
		}
	}
	_, err := d.Choose(all) // which says what the device lacks
	return nil, nil, err
}

// Chosen returns the variant of a module that the best device of a target would run, or nil if there is none.
func Chosen(m *format.Module, target string) *format.Variant {
	device, err := Find(target)
	if err != nil {
		return nil
	}
	_, chosen, _ := Program(m, device)
	return chosen
}
