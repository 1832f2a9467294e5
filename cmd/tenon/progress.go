package main

import (
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"golang.org/x/term"

	"github.com/tenon/tenon/compiler"
)

// progress follows a compilation. On a terminal it keeps one line up to date, once the wait is noticeable.
type progress struct {
	w        io.Writer
	terminal bool
	start    time.Time
	shown    bool
	passes   []compiler.Event // with the total time of each
}

func newProgress(w io.Writer) *progress {
	f, ok := w.(*os.File)
	return &progress{w: w, terminal: ok && term.IsTerminal(int(f.Fd())), start: time.Now()}
}

const eraseLine = "\r\x1b[K"

func (p *progress) observe(e compiler.Event) {
	if e.Elapsed > 0 {
		if i := slices.IndexFunc(p.passes, func(old compiler.Event) bool { return old.Pass == e.Pass }); i >= 0 {
			p.passes[i].Elapsed += e.Elapsed
		} else {
			p.passes = append(p.passes, e)
		}
	}
	if waited := time.Since(p.start); p.terminal && waited > 300*time.Millisecond {
		p.shown = true
		fmt.Fprintf(p.w, "%scompiling, %.0f s: %s", eraseLine, waited.Seconds(), e.Pass)
		if e.Total > 0 {
			fmt.Fprintf(p.w, " %d/%d", e.Done, e.Total)
		}
	}
}

func (p *progress) erase() {
	if p.shown {
		p.shown = false
		fmt.Fprint(p.w, eraseLine)
	}
}

func (p *progress) printTimes() {
	total := time.Since(p.start)
	for _, e := range append(p.passes, compiler.Event{Pass: "total", Elapsed: total}) {
		fmt.Fprintf(p.w, "%8.3f s %5.1f%%  %s\n", e.Elapsed.Seconds(), 100*e.Elapsed.Seconds()/total.Seconds(), e.Pass)
	}
}
