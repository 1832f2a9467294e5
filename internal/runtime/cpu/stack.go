package cpu

import (
	"errors"
	"fmt"
	"sync"

	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/format/errkind"
	"github.com/tenon/tenon/internal/runtime/mem"
)

// A stack is the top of the memory that one thread's kernels run on. Goroutine stacks are too small, and move.
type stack uintptr

// stacks holds those not in use. They are kept for the life of the process: there are only as many as have been
// needed at once, and little of each is ever touched.
var stacks struct {
	sync.Mutex
	idle []stack
}

// switcher is the address of switchCode, from the first stack on. Those few instructions lie outside the program,
// because Go's profiler on Windows crashes if it finds a thread in Go's code but on a stack that is not Go's.
var switcher uintptr

func mapSwitcher() error {
	page, err := mem.Map(mem.PageSize)
	if err != nil {
		return errkind.Errorf(errkind.ErrOutOfMemory, "cannot get a page for code: %w", err)
	}
	copy(page, switchCode)
	if err := makeExecutable(page); err != nil {
		return errors.Join(err, mem.Unmap(page))
	}
	switcher = mem.Address(page)
	return nil
}

func getStack() (stack, error) {
	stacks.Lock()
	defer stacks.Unlock()
	if n := len(stacks.idle); n > 0 {
		s := stacks.idle[n-1]
		stacks.idle = stacks.idle[:n-1]
		return s, nil
	}
	if switcher == 0 {
		if err := mapSwitcher(); err != nil {
			return 0, err
		}
	}
	// The guard is as large as the stack, since a kernel's frame may step over many pages at once.
	memory, err := mem.Map(2 * format.KernelStack)
	if err != nil {
		return 0, errkind.Errorf(errkind.ErrOutOfMemory, "cannot get a stack for kernels: %w", err)
	}
	if err := mem.Protect(memory[:format.KernelStack], mem.None); err != nil {
		return 0, errors.Join(fmt.Errorf("cannot guard a stack for kernels: %w", err), mem.Unmap(memory))
	}
	return stack(mem.Address(memory) + uintptr(len(memory))), nil
}

func putStack(s stack) {
	stacks.Lock()
	defer stacks.Unlock()
	stacks.idle = append(stacks.idle, s)
}
