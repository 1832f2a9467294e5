package mem

import (
	"math"
	"strings"
)

// cgroupLimit returns how much memory and swap Linux's control groups allow the process, or 0 if they set no limit.
// The machine has so many bytes of swap, and read returns the content of a file, or "".
func cgroupLimit(read func(name string) string, swap int64) int64 {
	const none = math.MaxInt64 / 2
	// The limit of each ancestor holds too. A container often has its own group mounted as the root, where this ends.
	least := func(mount, group, file string) int64 {
		limit := int64(none)
		for {
			if n, ok := number(read(mount + group + "/" + file)); ok {
				limit = min(limit, n)
			}
			parent := strings.LastIndexByte(group, '/')
			if parent < 0 {
				return limit
			}
			group = group[:parent]
		}
	}
	limit := int64(none)
	for line := range strings.Lines(read("/proc/self/cgroup")) {
		_, line, _ = strings.Cut(strings.TrimRight(line, "/\n"), ":")
		switch controllers, group, _ := strings.Cut(line, ":"); {
		case controllers == "": // version 2
			const mount = "/sys/fs/cgroup"
			limit = min(limit, least(mount, group, "memory.max")+min(least(mount, group, "memory.swap.max"), swap))
		case strings.Contains(","+controllers+",", ",memory,"):
			const mount = "/sys/fs/cgroup/memory"
			limit = min(limit, least(mount, group, "memory.limit_in_bytes")+swap, least(mount, group, "memory.memsw.limit_in_bytes"))
		}
	}
	if limit >= none {
		return 0
	}
	return limit
}

// number returns the decimal number that text begins with, which Linux keeps within an int64.
func number(text string) (n int64, ok bool) {
	for i := 0; i < len(text) && '0' <= text[i] && text[i] <= '9'; i++ {
		n, ok = 10*n+int64(text[i]-'0'), true
	}
	return n, ok
}
