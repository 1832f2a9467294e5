package main

import (
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/term"

	"github.com/tenon/tenon/compiler"
)

// progress follows a compilation. On a terminal it keeps one line up to date, once the wait is noticeable.
type progress struct {
	w      io.Writer
	start  time.Time
	passes []compiler.Event // with the total time of each
	latest atomic.Pointer[compiler.Event]

	stopped chan struct{}
	drawing sync.WaitGroup
}

func startProgress(w io.Writer) *progress {
	p := &progress{w: w, start: time.Now(), stopped: make(chan struct{})}
	if f, ok := w.(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		p.drawing.Go(p.draw)
	}
	return p
}

func (p *progress) observe(e compiler.Event) {
	p.latest.Store(&e)
	if e.Elapsed == 0 {
		return
	}
	if i := slices.IndexFunc(p.passes, func(old compiler.Event) bool { return old.Pass == e.Pass }); i >= 0 {
		p.passes[i].Elapsed += e.Elapsed
	} else {
		p.passes = append(p.passes, e)
	}
}

// draw goes by the clock, since one pass may be silent for long.
func (p *progress) draw() {
	const eraseLine = "\r\x1b[K"
	for shown, tick := false, time.Tick(300*time.Millisecond); ; {
		select {
		case <-p.stopped:
			if shown {
				fmt.Fprint(p.w, eraseLine)
			}
			return
		case <-tick:
		}
		if e := p.latest.Load(); e != nil {
			shown = true
			fmt.Fprintf(p.w, "%scompiling, %.0f s: %s", eraseLine, time.Since(p.start).Seconds(), e.Pass)
			if e.Total > 0 {
				fmt.Fprintf(p.w, " %d/%d", e.Done, e.Total)
			}
		}
	}
}

// stop erases the line.
func (p *progress) stop() {
	close(p.stopped)
	p.drawing.Wait()
}

func (p *progress) printTimes() {
	total := time.Since(p.start)
	for _, e := range append(p.passes, compiler.Event{Pass: "total", Elapsed: total}) {
		fmt.Fprintf(p.w, "%8.3f s %5.1f%%  %s\n", e.Elapsed.Seconds(), 100*e.Elapsed.Seconds()/total.Seconds(), e.Pass)
	}
}
