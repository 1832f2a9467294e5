package cpu

import (
	"errors"
	"fmt"
	"os"
)

// writePerfMap tells Linux's perf the names of loaded functions, if TENON_PERF_MAP asks for it.
func writePerfMap(functions map[string]function) error {
	if os.Getenv("TENON_PERF_MAP") == "" {
		return nil
	}
	var lines []byte
	for name, f := range functions {
		lines = fmt.Appendf(lines, "%x %x %s\n", f.address, f.size, name)
	}
	file, err := os.OpenFile(fmt.Sprintf("/tmp/perf-%d.map", os.Getpid()), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(lines)
	return errors.Join(err, file.Close())
}
