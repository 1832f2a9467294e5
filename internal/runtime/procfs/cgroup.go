package procfs

import (
	"math"
	"strings"
)

// MemoryLimit returns how much memory and swap the process may have, or 0 if no group limits that. The machine has so
// many bytes of swap.
func MemoryLimit(swap int64) int64 { return files(readFile).memoryLimit(swap) }

// CPUQuota returns how many CPUs' time the process may use, rounded up, or 0 if no group limits that.
func CPUQuota() int { return files(readFile).cpuQuota() }

func (read files) memoryLimit(swap int64) int64 {
	groups := read.folders("memory")
	version2 := read.least(groups, "memory.max") + min(read.least(groups, "memory.swap.max"), swap)
	version1 := min(read.least(groups, "memory.limit_in_bytes")+swap, read.least(groups, "memory.memsw.limit_in_bytes"))
	if limit := min(version1, version2); limit < none {
		return limit
	}
	return 0
}

// least returns the least number that a file holds in any of the folders.
func (read files) least(folders []string, file string) int64 {
	limit := int64(none)
	for _, folder := range folders {
		limit = min(limit, number(read(folder+file)))
	}
	return limit
}

func (read files) cpuQuota() int {
	cpus := int64(none)
	for _, folder := range read.folders("cpu") {
		quota, period, version2 := strings.Cut(read(folder+"cpu.max"), " ")
		if !version2 {
			quota, period = read(folder+"cpu.cfs_quota_us"), read(folder+"cpu.cfs_period_us")
		}
		if q, p := number(quota), number(period); q < none && 0 < p && p < none {
			cpus = min(cpus, (q+p-1)/p)
		}
	}
	if cpus > math.MaxInt32 {
		return 0
	}
	return int(cpus)
}

// folders lists the process's groups for a controller and their ancestors, whose limits hold too. A container often has
// its own group mounted as the root, where the list ends.
func (read files) folders(controller string) (folders []string) {
	for line := range strings.Lines(read("/proc/self/cgroup")) {
		_, line, _ = strings.Cut(strings.TrimRight(line, "/\n"), ":")
		controllers, group, _ := strings.Cut(line, ":")
		mount := "/sys/fs/cgroup"
		if controllers != "" { // Version 1 has a mount for each controller.
			if !strings.Contains(","+controllers+",", ","+controller+",") {
				continue
			}
			mount += "/" + controller
		}
		for end := len(group); end >= 0; end = strings.LastIndexByte(group[:end], '/') {
			folders = append(folders, mount+group[:end]+"/")
		}
	}
	return folders
}
