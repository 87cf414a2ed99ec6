package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/rivo/uniseg"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
	"github.com/pressurelab/pressurelab/lab/telemetry"
	"github.com/pressurelab/pressurelab/lab/watch"
)

// progress follows a run through its telemetry: a live line on a terminal, and one
// plain line a phase anywhere else.
type progress struct {
	hub      *telemetry.Hub
	out      io.Writer
	columns  int
	scenario scenario.Scenario
	watched  string // the subscriber that the report's opening lines describe

	mu     sync.Mutex
	bar    *progressbar.ProgressBar // nil without a terminal, and once stopped
	phase  watch.Span
	name   string
	sample report.Sample
}

// columns is the width of a terminal, and zero for anything else.
func columns(out io.Writer) int {
	file, ok := out.(*os.File)
	if !ok {
		return 0
	}
	width, _, _ := term.GetSize(int(file.Fd()))
	return width
}

// showProgress takes a resolved scenario.
func showProgress(out io.Writer, columns int, s scenario.Scenario) *progress {
	members := s.Members()
	slow := slices.IndexFunc(members, func(m scenario.Copy) bool { return m.Role == scenario.Slow })
	p := &progress{hub: telemetry.NewHub(), out: out, columns: columns, scenario: s, watched: members[max(slow, 0)].Name}

	// Attach fails only on an ID that the hub has seen, and this hub is new.
	if columns == 0 {
		_ = watch.PhaseStarted.Attach(p.hub, "lines", p.printPhase)
		return p
	}
	p.sample.Mode = report.Normal
	// A full bar stops drawing, so it stays one step short for the final drain.
	p.bar = progressbar.NewOptions64(int64(s.Length())+1,
		progressbar.OptionSetWriter(out),
		progressbar.OptionSetWidth(10),
		progressbar.OptionSetPredictTime(false),
		progressbar.OptionShowDescriptionAtLineEnd(),
	)
	_ = watch.PhaseStarted.Attach(p.hub, "phase", p.phaseStarted)
	_ = watch.WindowClosed.Attach(p.hub, "window", p.windowClosed)
	return p
}

func (p *progress) printPhase(_ context.Context, span watch.Span, source watch.Source) {
	if i := slices.IndexFunc(p.scenario.Phases, func(phase scenario.Phase) bool { return phase.Name == source.Phase }); i >= 0 {
		fmt.Fprintf(p.out, "phase %d of %d: %s, for %v\n", i+1, len(p.scenario.Phases), source.Phase, span.End-span.Start)
	}
}

func (p *progress) phaseStarted(_ context.Context, span watch.Span, source watch.Source) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.phase, p.name = span, cmp.Or(source.Phase, "final drain")
	p.draw(span.Start)
}

func (p *progress) windowClosed(_ context.Context, window watch.Window, source watch.Source) {
	if source.Subscriber != p.watched {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sample = window.Sample
	p.draw(max(window.End, p.phase.Start))
}

func (p *progress) draw(now time.Duration) {
	if p.bar == nil {
		return
	}
	left := p.scenario.Length() - now
	if left <= 0 {
		left = p.phase.End - now
	}
	text := []rune(fmt.Sprintf("%s  %v left  queue %s  p99 %v  %s", p.name, left.Round(time.Second),
		humanize.Comma(p.sample.Queue), p.sample.AgeP99.Duration().Round(time.Millisecond), p.sample.Mode))
	// A line that wraps cannot be drawn over. The bar gives way first, down to its frame.
	for len(text) > 0 && uniseg.StringWidth(string(text)) > p.columns-len(" 100% ||   ") {
		text = text[:len(text)-1]
	}
	_ = p.bar.Set64(int64(min(now, p.scenario.Length())))
	p.bar.Describe(string(text))
}

// stop takes the live line away, so that the report starts on a clean one.
func (p *progress) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bar != nil {
		_ = p.bar.Clear()
		p.bar = nil
	}
}
