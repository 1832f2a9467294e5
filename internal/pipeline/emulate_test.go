package pipeline_test

import (
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/machine"
	"github.com/tenon/tenon/internal/testing/remote"
)

var emulate = flag.String("emulate", "", "run the code of these `levels` of CPU under emulators, and not this machine's own")

// emulators has a system and a command for each level. Each ARM chip but "max" has no more than its level needs.
var emulators = map[string]struct{ system, command string }{
	"arm64-bf16":    {"linux", "qemu-aarch64 -cpu max,sve=off,pauth=off"},
	"arm64-i8mm":    {"linux", "qemu-aarch64 -cpu max,sve=off,pauth=off"},
	"arm64-dotprod": {"linux", "qemu-aarch64 -cpu neoverse-n1"},
	"arm64-neon":    {"linux", "qemu-aarch64 -cpu cortex-a53"},
	"armv7-neon":    {"linux", "qemu-arm -cpu cortex-a8"},
	"armv7-vfp":     {"linux", "qemu-arm -cpu cortex-a9,neon=off"},
	"x86-64-v3":     {"windows", "../../tools/wine"},
}

func emulated(c machine.CPU) bool { return slices.Contains(strings.Split(*emulate, ","), c.Name) }

// servers holds the emulators that have been started. Each ends when this process closes its input.
var servers = map[string]*remote.Client{}

func server(t *testing.T, c machine.CPU) *remote.Client {
	t.Helper()
	if servers[c.Name] != nil {
		return servers[c.Name]
	}
	emulator, ok := emulators[c.Name]
	if !ok {
		t.Fatalf("there is no emulator for %s", c.Name)
	}
	program := filepath.Join(t.TempDir(), "serve.exe")
	build := exec.Command("go", "build", "-o", program, "../testing/remote/serve")
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+emulator.system, "GOARCH="+c.Arch)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	words := strings.Fields(emulator.command)
	cmd := exec.Command(words[0], append(words[1:], program)...)
	cmd.Stderr = os.Stderr
	requests, inErr := cmd.StdinPipe()
	responses, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	servers[c.Name] = remote.NewClient(responses, requests)
	return servers[c.Name]
}
