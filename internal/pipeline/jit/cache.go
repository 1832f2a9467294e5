package jit

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/pipeline/atomicfile"
)

// The cache's bounds. The newest entry stays whatever its size.
const (
	maxCacheBytes   = 2 << 30
	maxCacheEntries = 2000
)

// A cache is a folder of modules, each named by its key. Entries appear atomically and carry checksums, so
// processes share it without locks. It only saves time, so its own failures are misses.
type cache struct {
	dir        string // empty if there is no cache
	maxBytes   int64
	maxEntries int
}

// CacheDir returns the folder of the cache, or "" if there is none. TENON_CACHE is another folder, or "off".
func CacheDir() string {
	switch dir := os.Getenv("TENON_CACHE"); dir {
	case "off":
		return ""
	case "":
		if base, err := os.UserCacheDir(); err == nil {
			return filepath.Join(base, "tenon")
		}
		return ""
	default:
		return dir
	}
}

func cacheIsOff() bool { return os.Getenv("TENON_CACHE") == "off" }

func openCache() cache { return cache{CacheDir(), maxCacheBytes, maxCacheEntries} }

func (c cache) path(key string) string { return filepath.Join(c.dir, key+".tenon") }

// find returns the path of an entry, and marks it as used.
func (c cache) find(key string) (path string, ok bool) {
	if c.dir == "" {
		return "", false
	}
	_ = os.Chtimes(c.path(key), time.Time{}, time.Now())
	_, err := os.Stat(c.path(key))
	return c.path(key), err == nil
}

func (c cache) store(key string, m *format.Module) (path string, ok bool) {
	if c.dir == "" || os.MkdirAll(c.dir, 0o700) != nil {
		return "", false
	}
	err := atomicfile.Write(c.path(key), func(w io.Writer) error { return format.Write(w, m) })
	c.trim()
	return c.path(key), err == nil
}

// ownName matches entries, and what a killed process leaves of one. The folder may hold other files.
var ownName = regexp.MustCompile(`^([0-9a-f]{64}\.tenon|\.tenon-\w+\.tmp)$`)

// trim removes the entries that have gone longest unused, until the rest are within bounds.
func (c cache) trim() {
	entries, _ := os.ReadDir(c.dir)
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && ownName.MatchString(entry.Name()) {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var total int64
	for i, f := range files {
		if total += f.Size(); i > 0 && (total > c.maxBytes || i >= c.maxEntries) {
			_ = os.Remove(filepath.Join(c.dir, f.Name()))
		}
	}
}
