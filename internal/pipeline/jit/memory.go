package jit

import (
	"context"
	"slices"
	"sync"
)

// The bounds of the cache in memory. A larger module is mapped from disk, which costs little beside checking it.
const (
	maxMemoryBytes = 64 << 20
	maxMemoryEntry = maxMemoryBytes / 4
)

// recent holds the module files that this process has used last.
var recent = memory{busy: map[string]chan struct{}{}}

type memory struct {
	mu      sync.Mutex
	entries []entry                  // the most recently used first
	busy    map[string]chan struct{} // closed when the key is released
}

type entry struct {
	key  string
	file []byte
}

// Forget empties the cache in memory, so that a test can reach the one on disk.
func Forget() {
	recent.mu.Lock()
	defer recent.mu.Unlock()
	recent.entries = nil
}

// claim waits until no other goroutine is at work on a key, so that a program is compiled once however many ask for it.
func (m *memory) claim(ctx context.Context, key string) (release func(), err error) {
	mine := make(chan struct{})
	for {
		m.mu.Lock()
		other := m.busy[key]
		if other == nil {
			m.busy[key] = mine
		}
		m.mu.Unlock()
		if other == nil {
			break
		}
		select {
		case <-other:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.busy, key)
		close(mine)
	}, nil
}

// find returns an entry or nil, and marks it as used.
func (m *memory) find(key string) []byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	i := slices.IndexFunc(m.entries, func(e entry) bool { return e.key == key })
	if i < 0 {
		return nil
	}
	found := m.entries[i]
	m.entries = slices.Insert(slices.Delete(m.entries, i, i+1), 0, found)
	return found.file
}

// store adds an entry that find lacked, and drops those that have gone longest unused until the rest are within bounds.
func (m *memory) store(key string, file []byte) {
	if len(file) > maxMemoryEntry {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.entries = slices.Insert(m.entries, 0, entry{key, file})
	total := 0
	m.entries = slices.DeleteFunc(m.entries, func(e entry) bool {
		total += len(e.file)
		return total > maxMemoryBytes
	})
}
