package vm

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// A gate admits as many calls to a module as there are processors. More would finish no sooner, and each would hold
// memory meanwhile. The rest wait in the order that they came, or until their contexts end.
//
// Two things would turn that into deadlock or starvation.
//
// An import may wait for another call, or make one. So a call gives up its slot while an import runs. It then waits
// ahead of the new calls, since it holds memory and they do not.
//
// A call may never end, and nothing tells it from a long one. So when all slots are taken and no call has ended for
// a while, those inside are overtaken: they go on, but no longer take slots. The while grows with the memory that they
// hold, which bounds what calls that are merely long can take, however many are waiting.
type gate struct {
	mu       sync.Mutex
	slots    int
	taken    int    // slots; a call waits only while all are taken
	inside   int    // calls that were admitted and have not left, with a slot or without
	epoch    uint64 // counts the overtakings
	resuming queue  // calls whose imports have returned
	arriving queue

	stalled  time.Duration // for how long the watchdog has seen no call leave
	watchdog *time.Timer
	watching bool

	held    atomic.Int64 // the bytes that the calls inside have reported
	waiters sync.Pool
}

// A ticket is the epoch in which a call was admitted. The call has been overtaken if that is not the present one.
type ticket uint64

const (
	// The calls inside are overtaken after a stall of basePatience, and patiencePerMB for each megabyte per slot that they hold.
	basePatience  = 50 * time.Millisecond
	patiencePerMB = 5 * time.Millisecond
	// callBytes is what a call counts as holding beside what it reports, for its stack and the first pages of its arena.
	callBytes = 1 << 20
	// watchPeriod is how often the watchdog looks. It counts its own ticks, so a pause of the whole process is no stall.
	watchPeriod = 10 * time.Millisecond
)

// enter admits a call, which must then leave. It fails only if ctx ends first.
func (g *gate) enter(ctx context.Context) (ticket, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.arriving.empty() && g.resuming.empty() && g.hasRoom() {
		g.take()
		g.inside++
		return ticket(g.epoch), nil
	}
	return g.wait(ctx, &g.arriving)
}

// leave ends a call, which has reported so many bytes to held.
func (g *gate) leave(t ticket, reported int64) {
	if reported > 0 {
		g.held.Add(-reported)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.inside--
	g.stalled = 0
	g.vacate(t)
}

// pause gives up a call's slot until resume.
func (g *gate) pause(t ticket) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.vacate(t)
}

// resume waits for the slot that pause gave up. If ctx ends first, the call takes one anyway, since it is about to leave.
func (g *gate) resume(ctx context.Context, t ticket) (err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if t != ticket(g.epoch) {
		return nil
	}
	if g.taken >= g.slots {
		if _, err = g.wait(ctx, &g.resuming); err == nil {
			return nil
		}
	}
	if t == ticket(g.epoch) {
		g.take()
	}
	return err
}

// hasRoom reports whether a slot is free. There are at least two, so that one long call delays no other.
func (g *gate) hasRoom() bool {
	if g.taken >= g.slots {
		g.slots = max(runtime.GOMAXPROCS(0), 2)
	}
	return g.taken < g.slots
}

// take takes a slot. If that was the last, it starts the watchdog.
func (g *gate) take() {
	if g.taken++; g.taken < g.slots || g.watching {
		return
	}
	if g.watching = true; g.watchdog == nil {
		g.watchdog = time.AfterFunc(watchPeriod, g.watch)
	} else {
		g.watchdog.Reset(watchPeriod)
	}
}

func (g *gate) vacate(t ticket) {
	if t == ticket(g.epoch) {
		g.taken--
		g.fill()
	}
}

// fill gives the free slots to waiting calls.
func (g *gate) fill() {
	for !g.resuming.empty() && g.hasRoom() {
		g.take()
		g.wake(&g.resuming, g.resuming.first)
	}
	for !g.arriving.empty() && g.hasRoom() {
		g.admit(g.arriving.first)
	}
}

func (g *gate) admit(w *waiter) {
	g.take()
	g.inside++
	g.wake(&g.arriving, w)
}

func (g *gate) wake(q *queue, w *waiter) {
	q.remove(w)
	w.ticket, w.woken = ticket(g.epoch), true
	w.signal <- struct{}{}
}

// wait joins a queue, and unlocks mu until the call is woken or ctx ends. A call that is both has been woken.
func (g *gate) wait(ctx context.Context, q *queue) (ticket, error) {
	w, ok := g.waiters.Get().(*waiter)
	if !ok {
		w = &waiter{signal: make(chan struct{}, 1)}
	}
	defer g.waiters.Put(w)
	w.woken = false
	q.push(w)

	g.mu.Unlock()
	select {
	case <-w.signal:
		g.mu.Lock()
	case <-ctx.Done():
		if g.mu.Lock(); !w.woken {
			q.remove(w)
			return 0, ctx.Err()
		}
		<-w.signal
	}
	return w.ticket, nil
}

// watch is the watchdog, which runs for as long as all slots are taken. It does not wait for a queue, so that a call
// with a short deadline finds the endless ones already overtaken.
func (g *gate) watch() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.fill() // GOMAXPROCS may have risen.
	if g.watching = !g.hasRoom(); !g.watching {
		return
	}
	megabytes := (g.held.Load() + int64(g.inside)*callBytes) / int64(g.slots) >> 20
	if g.stalled += watchPeriod; g.stalled > basePatience+time.Duration(megabytes)*patiencePerMB {
		g.overtake()
	}
	g.watchdog.Reset(watchPeriod)
}

func (g *gate) overtake() {
	for !g.resuming.empty() {
		g.wake(&g.resuming, g.resuming.first)
	}
	g.epoch++
	g.taken, g.stalled = 0, 0
	// The whole queue may be endless calls, which only get through a few at a time. The newest need not wait for that.
	if !g.arriving.empty() {
		g.admit(g.arriving.last)
	}
	g.fill()
}

type waiter struct {
	before, after *waiter
	signal        chan struct{}
	woken         bool
	ticket        ticket
}

// A queue is a doubly linked list, which unlike container/list allocates nothing.
type queue struct{ first, last *waiter }

func (q *queue) empty() bool { return q.first == nil }

func (q *queue) push(w *waiter) {
	if w.before, w.after = q.last, nil; q.last == nil {
		q.first = w
	} else {
		q.last.after = w
	}
	q.last = w
}

func (q *queue) remove(w *waiter) {
	if w.before == nil {
		q.first = w.after
	} else {
		w.before.after = w.after
	}
	if w.after == nil {
		q.last = w.before
	} else {
		w.after.before = w.before
	}
}
