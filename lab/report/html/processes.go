package html

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
)

const (
	maxProcesses = 24  // a program that exits at once is started hundreds of times
	places       = 200 // across a track; the events in one share a tick
)

// lives is the timeline of a program's processes, and of the events that went wrong. It needs no script.
type lives struct {
	Subscriber  string
	Axis        []piece
	Tracks      []track
	More        int             // processes that are left out
	Lists       []*layout.Table // the IDs, and what each process printed last
	from, until report.Millis
}

// track is a row of the timeline. Its story says in words what its pieces show.
type track struct {
	Name, Story string
	Pieces      []piece
}

// piece is a stretch or an instant, placed in percent. Each kind has a style in processes.css.
type piece struct {
	Kind, Label string
	Left, Width float64
}

// livesOf takes a nil report, which is that of a trial that did not start.
func livesOf(r *report.Report) (all []lives) {
	if r == nil {
		return nil
	}
	for _, p := range r.Programs {
		l := lives{Subscriber: p.Subscriber, More: max(0, len(p.Processes)-maxProcesses), until: max(1, r.Ending.At)}
		processes := p.Processes[:len(p.Processes)-l.More]
		for _, process := range processes {
			l.from, l.until = min(l.from, process.Started), max(l.until, process.Ended)
		}
		l.addAxis()
		l.addPhases(r.Phases)
		for _, process := range slices.SortedStableFunc(slices.Values(processes), func(a, b report.Process) int { return cmp.Compare(a.Member, b.Member) }) {
			l.addProcess(process, p.Repeated)
		}
		l.addMissing(r, p)
		l.addRepeats(p)
		for _, process := range processes {
			title := fmt.Sprintf("The last output of %s, started at %s", layout.Text(process.Member), instant(process.Started))
			l.Lists = append(l.Lists, layout.List(title, process.Output, maxLines, strings.NewReplacer("\t", "    ").Replace))
		}
		l.Lists = slices.DeleteFunc(l.Lists, func(t *layout.Table) bool { return len(t.Shown()) == 0 })
		all = append(all, l)
	}
	return all
}

func (l *lives) piece(kind, label string, from, until report.Millis) piece {
	percent := func(at report.Millis) float64 {
		return math.Round(10_000*min(1, max(0, float64((at-l.from)/(l.until-l.from))))) / 100
	}
	return piece{kind, layout.Text(label), percent(from), math.Round(100*max(0, percent(until)-percent(from))) / 100}
}

// addAxis uses a round step, of which at most six fit.
func (l *lives) addAxis() {
	step := report.Millis(10)
	for i := 0; 6*step < l.until-l.from; i++ {
		step *= []report.Millis{2, 2.5, 2}[i%3]
	}
	for at := step * report.Millis(math.Ceil(float64(l.from/step))); at+step/2 <= l.until; at += step {
		l.Axis = append(l.Axis, l.piece("", instant(at), at, at))
	}
}

func (l *lives) addPhases(phases []report.Phase) {
	t := track{Name: "publishing"}
	var story []string
	for _, p := range phases {
		story = append(story, lasting(p.Name, p))
		t.Pieces = append(t.Pieces, l.piece("load", lasting(p.Name, p), p.Start, p.End))
	}
	t.Story = layout.Text(layout.Some(story, 4, "; "))
	l.Tracks = append(l.Tracks, t)
}

var signalNames = map[report.SignalKind]string{
	report.Stop: "SIGTERM", report.Kill: "SIGKILL", report.Freeze: "SIGSTOP", report.Thaw: "SIGCONT", report.Cut: "connections cut",
}

func (l *lives) addProcess(p report.Process, repeated []report.Receipt) {
	t := track{Name: layout.Text(p.Member), Pieces: []piece{l.piece("waiting", "started, with no event done yet", p.Started, p.Ended)}}
	if p.Receipts > 0 {
		t.Pieces = append(t.Pieces, l.piece("working", "from its first event", p.Started+p.StartUp, p.Ended))
	}
	story := []string{"started at " + instant(p.Started)}
	var marks []piece
	for i, s := range p.Signals {
		if p.End == report.Dismissed && (s.Kind == report.Stop || s.Kind == report.Kill) {
			continue // no part of the trial
		}
		label := cmp.Or(signalNames[s.Kind], string(s.Kind)) + " at " + instant(s.At)
		switch story = append(story, label); s.Kind {
		case report.Freeze:
			until := p.Ended
			if thaw := slices.IndexFunc(p.Signals[i:], func(s report.Signal) bool { return s.Kind == report.Thaw }); thaw >= 0 {
				until = p.Signals[i+thaw].At
			}
			t.Pieces = append(t.Pieces, l.piece("frozen", label, s.At, until))
		case report.Stop, report.Kill, report.Cut:
			marks = append(marks, l.piece("sign "+string(s.Kind), label, s.At, s.At))
		}
	}
	ending := "ended " + p.Exit + " at " + instant(p.Ended)
	switch p.End {
	case report.Dismissed:
		ending = "ran to the end"
	case report.Exited:
		ending = "exited by itself, " + p.Exit + ", at " + instant(p.Ended)
		marks = append(marks, l.piece("sign exit", ending, p.Ended, p.Ended))
	}
	var repeats []moment
	for _, r := range repeated {
		if r.Member == p.Member && r.At >= p.Started && r.At <= p.Ended {
			repeats = append(repeats, moment{r.At, r.ID})
		}
	}
	t.Pieces = slices.Concat(t.Pieces, l.ticks("repeat", repeats), marks)
	t.Story = layout.Text(layout.Some(story, 6, ", ") + ", " + ending + "; did " + counted(p.Receipts, "events"))
	l.Tracks = append(l.Tracks, t)
}

// moment is when something befell an event.
type moment struct {
	at report.Millis
	id string
}

func (l *lives) ticks(kind string, moments []moment) (pieces []piece) {
	var ids [places + 1][]string
	for _, m := range moments {
		place := int(math.Round(l.piece("", "", m.at, m.at).Left * places / 100))
		ids[place] = append(ids[place], m.id)
	}
	for place, here := range ids {
		if len(here) > 0 {
			pieces = append(pieces, piece{Kind: "tick " + kind, Label: layout.Text(layout.Some(here, 3, ", ")), Left: float64(place) * 100 / places})
		}
	}
	return pieces
}

// addMissing places the events that were never done. Nobody saw when they were lost, so they stand where they were published.
func (l *lives) addMissing(r *report.Report, p report.Program) {
	counts := map[string]int64{"lost": -p.Poisoned, "poison": p.Poisoned}
	fates := map[report.Outcome]string{report.Dropped: "lost", report.Failed: "lost", report.Pending: "stuck", report.Unaccounted: "unknown"}
	for _, a := range r.Conservation {
		for outcome, fate := range fates {
			if a.Subscriber == p.Subscriber {
				counts[fate] += a.Of(outcome)
			}
		}
	}
	for _, fate := range []string{"lost", "stuck", "unknown", "poison"} {
		var moments []moment
		var lines []string
		for _, m := range p.Missing {
			name := fates[m.Outcome]
			if m.Poison && m.Outcome == report.Failed {
				name = "poison"
			}
			if name == fate {
				line := m.ID + ", published at " + instant(m.Published)
				if m.Member != "" {
					line += ", last with " + m.Member
				}
				moments, lines = append(moments, moment{m.Published, m.ID}), append(lines, line)
			}
		}
		l.addEvents(fate, "missing", "it was published", counts[fate], moments, lines)
	}
}

func (l *lives) addRepeats(p report.Program) {
	var moments []moment
	var lines []string
	for _, r := range p.Repeated {
		moments, lines = append(moments, moment{r.At, r.ID}), append(lines, r.ID+", again at "+instant(r.At)+" by "+r.Member)
	}
	l.addEvents("repeated", "repeat", "it was done again", p.Repeats, moments, lines)
}

func (l *lives) addEvents(name, kind, when string, count int64, moments []moment, lines []string) {
	if count <= 0 {
		return
	}
	story := counted(count, "events") + ", each marked when " + when
	if int64(len(moments)) < count {
		story += "; the report lists the first " + layout.Count(int64(len(moments)))
	}
	l.Tracks = append(l.Tracks, track{name, story, l.ticks(kind, moments)})
	l.Lists = append(l.Lists, layout.List("Events: "+name, lines, maxLines, layout.Text))
}

// Key explains the kinds of piece that the tracks have.
func (l lives) Key() []piece {
	return slices.DeleteFunc([]piece{
		{Kind: "waiting", Label: "no event done yet"}, {Kind: "working", Label: "from its first event"}, {Kind: "frozen", Label: "frozen"},
		{Kind: "sign stop", Label: "SIGTERM"}, {Kind: "sign kill", Label: "SIGKILL"}, {Kind: "sign cut", Label: "connections cut"},
		{Kind: "sign exit", Label: "exited by itself"}, {Kind: "tick missing", Label: "never done"}, {Kind: "tick repeat", Label: "done again"},
	}, func(key piece) bool {
		return !slices.ContainsFunc(l.Tracks, func(t track) bool {
			return slices.ContainsFunc(t.Pieces, func(p piece) bool { return p.Kind == key.Kind })
		})
	})
}
