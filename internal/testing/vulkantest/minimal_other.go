//go:build !(linux && (amd64 || arm64))

package vulkantest

import "errors"

func load(string) (uintptr, error) {
	return 0, errors.New("the minimal driver needs Linux on amd64 or arm64")
}
