package mem

import "golang.org/x/sys/unix"

// PreferHugePages asks that a mapping be backed by large pages, where the system has them.
func PreferHugePages(b []byte) { _ = unix.Madvise(b, unix.MADV_HUGEPAGE) }

func installed() uint64 {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // A failure leaves zeros.
	return uint64((float64(info.Totalram) + float64(info.Totalswap)) * float64(info.Unit))
}
