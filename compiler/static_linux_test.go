package compiler_test

import (
	"bytes"
	"debug/elf"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/tenon/tenon"
)

const embeddingProgram = `package main

import (
	"context"
	_ "embed"
	"fmt"

	"github.com/tenon/tenon"
)

//go:embed model.tenon
var model []byte

func main() {
	m, err := tenon.Load(model)
	if err != nil {
		panic(err)
	}
	x, _ := tenon.NewTensor(make([]float32, 28*28), 1, 1, 28, 28)
	out, err := m.Run(context.Background(), x)
	if err != nil {
		panic(err)
	}
	fmt.Printf("%s", out[0].Bytes())
}
`

// buildElsewhere builds a program that embeds a module, as a Go module of its own, and returns a folder that holds
// nothing but the binary, named "program".
func buildElsewhere(t *testing.T, module []byte) string {
	t.Helper()
	const self = "github.com/tenon/tenon"
	source, root, checkout := t.TempDir(), t.TempDir(), must(filepath.Abs(".."))(t)
	write(t, filepath.Join(source, "main.go"), embeddingProgram)
	write(t, filepath.Join(source, "model.tenon"), string(module))
	write(t, filepath.Join(source, "go.sum"), string(must(os.ReadFile("../go.sum"))(t)))
	write(t, filepath.Join(source, "go.mod"), "module elsewhere\nrequire "+self+" v0.0.0\nreplace "+self+" => \""+checkout+"\"\n")
	build := exec.Command("go", "build", "-mod=mod", "-o", filepath.Join(root, "program"))
	build.Dir, build.Env = source, append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return root
}

func TestStaticProgramRunsInAnEmptyRoot(t *testing.T) {
	module := compile(t, digits, host)
	root := buildElsewhere(t, module)
	binary := must(elf.Open(filepath.Join(root, "program")))(t)
	defer binary.Close()
	if binary.Section(".interp") != nil {
		t.Error("the program is linked dynamically")
	}

	program := &exec.Cmd{Path: "/program", Dir: "/", Env: []string{}, Stderr: os.Stderr, SysProcAttr: &syscall.SysProcAttr{Chroot: root}}
	if os.Getuid() != 0 {
		program.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER
		program.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
	}
	got, err := program.Output()
	if errors.Is(err, os.ErrPermission) {
		t.Skipf("this user may not change root: %v", err)
	}
	blank := must(tenon.NewTensor(make([]float32, 28*28), 1, 1, 28, 28))(t)
	if want := must(load(t, module).Run(t.Context(), blank))(t)[0].Bytes(); err != nil || !bytes.Equal(got, want) {
		t.Errorf("got %x, %v; want %x", got, err, want)
	}
}
