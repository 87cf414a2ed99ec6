package worker

import (
	"sync"

	"github.com/pressurelab/pressurelab/lab/internal/model/books"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/report"
)

const (
	// maxEvents is a few windows of the most subscribers that a run can have. Events
	// beyond it are dropped, which costs only progress: the results hold them all.
	maxEvents = 50_000

	eventsPerPoll = 1000 // keeps a poll quick
)

// event is one call to an observer, on its way to the run. One field is set.
type event struct {
	Window *closedWindow      `json:",omitempty"`
	Alert  *report.Alert      `json:",omitempty"`
	Mode   *report.Transition `json:",omitempty"`
}

type closedWindow struct {
	Subscriber string
	Window     schedule.Window
	Sample     report.Sample
}

// outbox is the observer of a worker's subscribers. It keeps an event until the run
// says that it has had it, so a lost answer loses nothing.
type outbox struct {
	mu     sync.Mutex
	events []event
	gone   int // how many came before those
}

func (*outbox) PhaseStarted(int) {} // the run keeps its own time

func (o *outbox) WindowClosed(subscriber string, w schedule.Window, sample report.Sample) {
	o.add(event{Window: &closedWindow{subscriber, w, sample}})
}

func (o *outbox) AlertRaised(alert report.Alert)       { o.add(event{Alert: &alert}) }
func (o *outbox) ModeChanged(change report.Transition) { o.add(event{Mode: &change}) }

func (o *outbox) add(e event) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.events) < maxEvents {
		o.events = append(o.events, e)
	}
}

func (o *outbox) after(had int) []event {
	o.mu.Lock()
	defer o.mu.Unlock()
	if n := had - o.gone; n > 0 && n <= len(o.events) {
		o.events, o.gone = o.events[n:], had
	}
	return o.events[:min(len(o.events), eventsPerPoll)]
}

func replay(events []event, plan *schedule.Plan, to books.Observer) {
	for _, e := range events {
		switch w := e.Window; {
		case w != nil && w.Window.Phase >= 0 && w.Window.Phase <= len(plan.Phases):
			to.WindowClosed(w.Subscriber, w.Window, w.Sample)
		case e.Alert != nil:
			to.AlertRaised(*e.Alert)
		case e.Mode != nil:
			to.ModeChanged(*e.Mode)
		}
	}
}
