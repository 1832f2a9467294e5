// Package procfs reads what Linux's /proc and /sys say of this process: the memory that it holds, and the limits that control
// groups, and so containers, set on it. On other systems it finds nothing.
package procfs

import (
	"math"
	"os"
	"runtime"
	"strings"
)

// ResidentPages returns how many pages the process has in memory, less those of files, which the system can take back.
func ResidentPages() int64 {
	_, pages, _ := strings.Cut(readFile("/proc/self/statm"), " ")
	_, ofFiles, _ := strings.Cut(pages, " ")
	return number(pages) - number(ofFiles)
}

// none is the limit where there is none. Two of them can be added.
const none = math.MaxInt64 / 2

// files returns the content of a file, or "".
type files func(name string) string

func readFile(name string) string {
	if runtime.GOOS != "linux" {
		return ""
	}
	content, _ := os.ReadFile(name) // What cannot be read is unknown.
	return string(content)
}

// number returns the decimal number that text begins with, which Linux keeps within an int64. For "max", -1 or a missing
// file it returns none.
func number(text string) int64 {
	var n int64
	digits := 0
	for ; digits < len(text) && '0' <= text[digits] && text[digits] <= '9'; digits++ {
		n = 10*n + int64(text[digits]-'0')
	}
	if digits == 0 {
		return none
	}
	return n
}
