//go:build amd64 || arm64

package cuda

import (
	"fmt"
	"reflect"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

// openLibrary binds the driver's functions, and returns the version of CUDA that it serves.
func openLibrary(name string) (version string, err error) {
	library, err := purego.Dlopen(name, purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err != nil {
		return "", fmt.Errorf("there is no NVIDIA driver (%w): %s; %s", err, upgradeAdvice, passGPUsAdvice)
	}
	if err := bind(library, &basic); err != nil {
		return "", err
	}
	var n int32
	if err := basic.DriverGetVersion(&n).check("asking the NVIDIA driver for its version"); err != nil {
		return "", err
	}
	version = fmt.Sprintf("CUDA %d.%d", n/1000, n%1000/10)
	if n < oldestVersion {
		return "", fmt.Errorf("the NVIDIA driver is too old: it serves %s, and Tenon needs 12.0; %s", version, upgradeAdvice)
	}
	return version, bind(library, &cu)
}

// bind sets each field of a struct of functions.
func bind(library uintptr, functions any) error {
	for field, value := range reflect.ValueOf(functions).Elem().Fields() {
		symbol, err := purego.Dlsym(library, "cu"+field.Name)
		if err != nil {
			return fmt.Errorf("the NVIDIA driver lacks a function (%w): %s", err, upgradeAdvice)
		}
		purego.RegisterFunc(value.Addr().Interface(), symbol)
	}
	return nil
}

func goString(text *byte) string { return unix.BytePtrToString(text) }
