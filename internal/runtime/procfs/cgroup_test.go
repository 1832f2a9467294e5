package procfs

import "testing"

func TestMemoryLimit(t *testing.T) {
	const v1, v2, self, unlimited = "/sys/fs/cgroup/memory", "/sys/fs/cgroup", "/proc/self/cgroup", "9223372036854771712\n"
	for name, c := range map[string]struct {
		files      map[string]string
		swap, want int64
	}{
		"no control groups": {nil, 50, 0},
		"v2, no limit":      {map[string]string{self: "0::/a\n", v2 + "/a/memory.max": "max\n", v2 + "/a/memory.swap.max": "0\n"}, 50, 0},
		"v2 container":      {map[string]string{self: "0::/\n", v2 + "/memory.max": "1000\n"}, 0, 1000},
		"v2 ancestor":       {map[string]string{self: "0::/a/b:c\n", v2 + "/a/b:c/memory.max": "3000\n", v2 + "/a/memory.max": "2000\n"}, 0, 2000},
		"v2 swap":           {map[string]string{self: "0::/\n", v2 + "/memory.max": "1000\n", v2 + "/memory.swap.max": "max\n"}, 50, 1050},
		"v2 limited swap":   {map[string]string{self: "0::/\n", v2 + "/memory.max": "1000\n", v2 + "/memory.swap.max": "20\n"}, 50, 1020},
		"v2 outside":        {map[string]string{self: "0::/../other\n", v2 + "/memory.max": "1000\n"}, 0, 1000},
		"v1, no limit":      {map[string]string{self: "4:memory:/a\n0::/\n", v1 + "/a/memory.limit_in_bytes": unlimited}, 50, 0},
		"v1 container":      {map[string]string{self: "5:cpu:/x\n4:blkio,memory:/docker/1f\n0::/\n", v1 + "/memory.limit_in_bytes": "1000\n"}, 50, 1050},
		"v1 limited swap": {
			map[string]string{self: "4:memory:/a\n", v1 + "/a/memory.limit_in_bytes": "1000\n", v1 + "/a/memory.memsw.limit_in_bytes": "1010\n"}, 50, 1010,
		},
	} {
		if got := files(func(name string) string { return c.files[name] }).memoryLimit(c.swap); got != c.want {
			t.Errorf("%s: the limit is %d, want %d", name, got, c.want)
		}
	}
}

func TestCPUQuota(t *testing.T) {
	const v1, v2, self = "/sys/fs/cgroup/cpu", "/sys/fs/cgroup", "/proc/self/cgroup"
	for name, c := range map[string]struct {
		files map[string]string
		want  int
	}{
		"no control groups": {nil, 0},
		"v2, no limit":      {map[string]string{self: "0::/\n", v2 + "/cpu.max": "max 100000\n"}, 0},
		"v2, one CPU":       {map[string]string{self: "0::/\n", v2 + "/cpu.max": "100000 100000\n"}, 1},
		"v2, a fraction":    {map[string]string{self: "0::/\n", v2 + "/cpu.max": "10000 100000\n"}, 1},
		"v2 ancestor":       {map[string]string{self: "0::/a/b\n", v2 + "/a/b/cpu.max": "800000 100000\n", v2 + "/a/cpu.max": "125000 50000\n"}, 3},
		"v2, no period":     {map[string]string{self: "0::/\n", v2 + "/cpu.max": "100000 0\n"}, 0},
		"v1, no limit":      {map[string]string{self: "3:cpu,cpuacct:/\n", v1 + "/cpu.cfs_quota_us": "-1\n", v1 + "/cpu.cfs_period_us": "100000\n"}, 0},
		"v1 container": {
			map[string]string{self: "4:cpuset:/x\n3:cpu,cpuacct:/docker/1f\n", v1 + "/cpu.cfs_quota_us": "200000\n", v1 + "/cpu.cfs_period_us": "100000\n"}, 2,
		},
	} {
		if got := files(func(name string) string { return c.files[name] }).cpuQuota(); got != c.want {
			t.Errorf("%s: the quota is %d, want %d", name, got, c.want)
		}
	}
}
