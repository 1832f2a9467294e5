//go:build linux && (amd64 || arm64)

package cudatest

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"unsafe"

	"github.com/ebitengine/purego"
)

//go:embed libcuda
var source embed.FS

// UseStandIn makes the stand-in this process's libcuda.so.1, or skips the test if it cannot be built. It must come before
// anything lists CUDA devices. With TENON_TEST_GPU=1 it leaves the machine's own driver in place.
func UseStandIn(t testing.TB) {
	t.Helper()
	if os.Getenv("TENON_TEST_GPU") != "1" {
		require(t)
	}
}

// Counter returns one of the stand-in's counters, such as "standin_launches". It skips a test that runs on a GPU.
func Counter(t testing.TB, name string) *int64 {
	t.Helper()
	symbol, err := purego.Dlsym(require(t), name)
	if err != nil {
		t.Fatal(err)
	}
	return *(**int64)(unsafe.Pointer(&symbol))
}

// Enable turns on one of the stand-in's switches, such as "standin_samples_blocks", until the test ends.
func Enable(t testing.TB, name string) {
	t.Helper()
	on := Counter(t, name)
	*on = 1
	t.Cleanup(func() { *on = 0 })
}

func require(t testing.TB) uintptr {
	t.Helper()
	if os.Getenv("TENON_TEST_GPU") == "1" {
		t.Skip("this needs the stand-in for the CUDA driver, and TENON_TEST_GPU is set")
	}
	if _, err := exec.LookPath("cc"); err != nil {
		t.Skip("the stand-in for the CUDA driver needs a C compiler, cc")
	}
	library, err := load()
	if err != nil {
		t.Fatal(err)
	}
	return library
}

// load opens the library by its path. Whoever then asks for libcuda.so.1 gets it, since that is its soname.
var load = sync.OnceValues(func() (uintptr, error) {
	path, err := build()
	if err != nil {
		return 0, err
	}
	return purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_LOCAL)
})

// build compiles the library once for all the packages that are being tested.
func build() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	files, _ := fs.Glob(source, "libcuda/*")
	host, _ := os.Hostname() // The code is for this machine's CPU.
	sum := sha256.New()
	for _, file := range files {
		text, _ := source.ReadFile(file)
		fmt.Fprintln(sum, host, file, string(text))
	}
	path := filepath.Join(cache, "tenon-standin", fmt.Sprintf("%.8x.so", sum.Sum(nil)))
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(filepath.Dir(path), "build")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	if err := os.CopyFS(dir, source); err != nil {
		return "", err
	}
	built := filepath.Join(dir, "libcuda.so.1")
	if output, err := exec.Command("sh", filepath.Join(dir, "libcuda", "build"), built).CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the stand-in for the CUDA driver: %w\n%s", err, output)
	}
	return path, os.Rename(built, path)
}
