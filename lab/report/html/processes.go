package html

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/pressurelab/pressurelab/lab/internal/list"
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
		l.addMissing(list.Filter(r.Conservation, func(a report.Account) bool { return a.Subscriber == p.Subscriber }), p)
		l.addEvents("repeated", "repeat", "it was done again", p.Repeats, list.Map(p.Repeated, doneAgain))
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
	pieces := list.Map(phases, func(p report.Phase) piece { return l.piece("load", lasting(p.Name, p), p.Start, p.End) })
	l.Tracks = append(l.Tracks, track{"publishing", layout.Some(list.Map(pieces, func(p piece) string { return p.Label }), 4, "; "), pieces})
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
	own := list.Filter(repeated, func(r report.Receipt) bool { return r.Member == p.Member && r.At >= p.Started && r.At <= p.Ended })
	t.Pieces = slices.Concat(t.Pieces, l.ticks("repeat", list.Map(own, doneAgain)), marks)
	t.Story = layout.Text(layout.Some(story, 6, ", ") + ", " + ending + "; did " + counted(p.Receipts, "events"))
	l.Tracks = append(l.Tracks, t)
}

// moment is when something befell an event.
type moment struct {
	at       report.Millis
	id, what string
}

func doneAgain(r report.Receipt) moment {
	return moment{r.At, r.ID, "again at " + instant(r.At) + " by " + r.Member}
}

// neverDone stands where the event was published, since nobody saw when it was lost.
func neverDone(m report.Missing) moment {
	what := "published at " + instant(m.Published)
	if m.Member != "" {
		what += ", last with " + m.Member
	}
	return moment{m.Published, m.ID, what}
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

// addMissing gives a track to each fate of the events that were never done.
func (l *lives) addMissing(accounts []report.Account, p report.Program) {
	ended := func(o report.Outcome) int64 {
		return list.Sum(accounts, func(a report.Account) int64 { return a.Of(o) })
	}
	add := func(fate string, count int64, is func(report.Missing) bool) {
		l.addEvents(fate, "missing", "it was published", count, list.Map(list.Filter(p.Missing, is), neverDone))
	}
	lost := func(m report.Missing) bool {
		return m.Outcome == report.Dropped || m.Outcome == report.Failed && !m.Poison
	}
	add("lost", ended(report.Dropped)+ended(report.Failed)-p.Poisoned, lost)
	add("stuck", ended(report.Pending), func(m report.Missing) bool { return m.Outcome == report.Pending })
	add("unknown", ended(report.Unaccounted), func(m report.Missing) bool { return m.Outcome == report.Unaccounted })
	add("poison", p.Poisoned, func(m report.Missing) bool { return m.Outcome == report.Failed && m.Poison })
}

func (l *lives) addEvents(name, kind, when string, count int64, moments []moment) {
	if count <= 0 {
		return
	}
	story := counted(count, "events") + ", each marked when " + when
	if int64(len(moments)) < count {
		story += "; the report lists the first " + layout.Count(int64(len(moments)))
	}
	l.Tracks = append(l.Tracks, track{name, story, l.ticks(kind, moments)})
	l.Lists = append(l.Lists, layout.List("Events: "+name, moments, maxLines, func(m moment) string { return m.id + ", " + m.what }))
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
