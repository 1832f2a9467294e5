package tenon_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/format/errkind"
	"github.com/tenon/tenon/internal/runtime/hal"
)

// wantKind requires an error of one kind and no other, or of none if kind is nil.
func wantKind(t *testing.T, about string, err, kind error) {
	t.Helper()
	if err == nil {
		t.Errorf("%s: there is no error", about)
		return
	}
	for _, k := range []error{tenon.ErrInvalidInput, tenon.ErrOutOfMemory, tenon.ErrDamaged, tenon.ErrDeviceLost, tenon.ErrClosed} {
		if got := errors.Is(err, k); got != errors.Is(kind, k) {
			t.Errorf("%s: errors.Is(%q, %q) is %v", about, err, k, got)
		}
	}
}

func failure[T any](_ T, err error) error { return err }

func TestBadInputIsToldApart(t *testing.T) {
	ctx, m := t.Context(), load(t, adder(1))
	f, x := m.Functions()[0], ints(1)
	released := must(m.Upload(x))(t)
	released.Release()
	computing := func(code ...format.Instr) error {
		source := assemble(nil, nil, append(code, instr(format.OpReturn, 0, nil, nil))...)
		source.Programs[0].Messages = []string{"an index is out of range"}
		return failure(load(t, source).Run(ctx))
	}
	for about, err := range map[string]error{
		"missing":          failure(m.Run(ctx, x)),
		"too many":         failure(m.Run(ctx, x, x, x)),
		"another type":     failure(m.Run(ctx, x, steps(1))),
		"sizes disagree":   failure(m.Run(ctx, x, ints(1, 2))),
		"released":         failure(m.Run(ctx, x, released)),
		"unknown name":     failure(f.RunNamed(ctx, map[string]*tenon.Tensor{"z": x})),
		"no outputs":       f.RunInto(ctx, nil, x, x),
		"output's type":    f.RunInto(ctx, []*tenon.Tensor{steps(1)}, x, x),
		"output's shape":   f.RunInto(ctx, []*tenon.Tensor{ints(1, 2)}, x, x),
		"too few values":   failure(tenon.NewTensor([]int32{1}, 2)),
		"negative shape":   failure(tenon.NewTensorFromBytes(tenon.Int32, nil, -1)),
		"mixed sequence":   failure(tenon.NewSequence(tenon.Int32, x, steps(1))),
		"nothing uploaded": failure(m.Upload(nil)),
		"failed check":     computing(constant(0, 0), instr(format.OpCheck, 0, regs{0}, nil)),
		"negative size":    computing(constant(0, -1), instr(format.OpAlloc, 1, regs{0}, regs{0})),
		"size overflows":   computing(constant(0, 1<<40), instr(format.OpMulSize, 0, regs{1, 0, 0}, nil)),
	} {
		wantKind(t, about, err, tenon.ErrInvalidInput)
	}
}

func TestDamageIsToldApart(t *testing.T) {
	file := encode(t, adder(1))
	for _, at := range []int{0, 3, 9, 17, 30, len(file) / 2, len(file) - 1} {
		changed := slices.Clone(file)
		changed[at] ^= 1
		wantKind(t, "a changed byte", failure(tenon.Load(changed)), tenon.ErrDamaged)
		path := filepath.Join(t.TempDir(), "cut.tenon")
		if err := os.WriteFile(path, file[:at], 0o600); err != nil {
			t.Fatal(err)
		}
		wantKind(t, "a cut", failure(tenon.Open(path)), tenon.ErrDamaged)
	}
	wantKind(t, "no file", failure(tenon.Open(filepath.Join(t.TempDir(), "absent"))), nil)
	wantKind(t, "another device", failure(tenon.Load(file, tenon.WithDevice("cuda"))), nil)
}

func TestOtherFailuresAreToldApart(t *testing.T) {
	ctx, x := t.Context(), ints(1, 2)
	wantKind(t, "the limit", failure(load(t, adder(1), tenon.WithMemoryLimit(4)).Run(ctx, x, x)), tenon.ErrOutOfMemory)

	mockGPUs(t, hal.Discrete)[0].lose = errkind.Errorf(errkind.ErrDeviceLost, "it was unplugged")
	m := load(t, alsoForMock(t, adder(1)), tenon.WithDevice("mock"))
	wantKind(t, "a lost device", failure(m.Run(ctx, x, x)), tenon.ErrDeviceLost)

	// A wrong result is the import's fault, and not that of whoever gave the inputs.
	m = load(t, delegator(), importing(func(context.Context, *tenon.Tensor) (*tenon.Tensor, error) { return steps(1), nil }))
	wantKind(t, "an import's result", failure(m.Run(ctx, x)), nil)
}
