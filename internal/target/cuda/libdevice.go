package cuda

import (
	"fmt"
	"os"
	"path/filepath"
)

// findLibdevice resolves the option: the file, the folder of a toolkit, "auto", or empty for none.
func findLibdevice(option string) (string, error) {
	const advice = "install the CUDA toolkit or conda-forge's cuda-nvvm-tools, or leave the option out to use Tenon's own maths library"
	if option == "" {
		return "", nil
	}
	if option != "auto" {
		if path := libdeviceAt(option); path != "" {
			return path, nil
		}
		return "", fmt.Errorf("there is no libdevice at %s: name the file libdevice.10.bc or a toolkit's folder; %s", option, advice)
	}
	for _, variable := range []string{"CUDA_HOME", "CUDA_PATH", "CUDA_BIN_PATH"} {
		if place := os.Getenv(variable); place != "" && libdeviceAt(place) != "" {
			return libdeviceAt(place), nil
		}
	}
	return "", fmt.Errorf("there is no libdevice, since none of CUDA_HOME, CUDA_PATH and CUDA_BIN_PATH names a toolkit that has it: %s", advice)
}

// libdeviceAt takes a place for the file itself, its folder, a toolkit or a toolkit's bin.
func libdeviceAt(place string) string {
	for _, within := range []string{"", "libdevice.10.bc", "nvvm/libdevice/libdevice.10.bc", "../nvvm/libdevice/libdevice.10.bc"} {
		path := filepath.Join(place, within)
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			return path
		}
	}
	return ""
}
