//go:build !linux || !(amd64 || arm64)

package cuda

import (
	"fmt"
	"runtime"
)

func openLibrary(string) (version string, err error) {
	return "", fmt.Errorf("the CUDA driver works on linux/amd64 and linux/arm64, and this is %s/%s", runtime.GOOS, runtime.GOARCH)
}

func goString(*byte) string { return "" }
