package subscription

import (
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
)

// Clerk does one job at a time, beside the goroutine that drives the subscription.
type Clerk interface {
	Start(job func())
	Wait() // returns at once if there is no job
}

// notesAtOnce repays waking the clerk, and is little to make up when the books are read.
const notesAtOnce = 1024

// journal keeps the ledger and the meters off the path of a user's handler. The steps of
// an ordinary delivery are only noted, and a clerk enters them in the books. Whatever
// else touches those calls catchUp first.
type journal struct {
	clerk   Clerk
	open    bool
	notes   []note
	posting []note // the clerk's
	post    func()

	owed map[schedule.Ref]time.Duration // for events in hand that make good an older update
}

// step is part of a delivery. The steps of one note were taken in this order.
type step uint8

const (
	arrived step = 1 << iota
	taken
	began
	handled
	completed
	levelled
)

type note struct {
	message schedule.Message
	at, now time.Duration
	took    time.Duration
	queue   int64
	count   int32 // of the events that were handled
	busy    int32
	steps   step
}

// openJournal leaves it shut where the books decide something, as they do about a
// repeat, a stage's output or poison.
func (s *Subscription) openJournal() {
	j, resent := &s.journal, slices.ContainsFunc(s.classes, func(c class) bool { return c.resent })
	if s.cfg.Clerk == nil || s.cfg.OutsideBus || s.group != nil || len(s.plan.Streams) > 1 || resent || s.poisons != nil || s.gauges.census != nil {
		return
	}
	j.clerk, j.open, j.owed = s.cfg.Clerk, true, map[schedule.Ref]time.Duration{}
	j.post = func() { s.post(j.posting) }
}

// note adds a step to the last note if it follows on from that, and otherwise to a new one.
func (s *Subscription) note(step step, m *schedule.Message) *note {
	j := &s.journal
	if len(j.notes) > 0 {
		last := &j.notes[len(j.notes)-1]
		if last.steps < step && last.now == s.line.Now && (m == nil && step == levelled || m != nil && (last.steps == handled || last.message.ID == m.ID)) {
			if last.steps |= step; m != nil {
				last.message = *m
			}
			return last
		}
	}
	if len(j.notes) == notesAtOnce {
		j.clerk.Wait()
		j.notes, j.posting = j.posting[:0], j.notes
		j.clerk.Start(j.post)
	}
	j.notes = append(j.notes, note{now: s.line.Now, steps: step})
	n := &j.notes[len(j.notes)-1]
	if m != nil {
		n.message = *m
	}
	return n
}

// catchUp brings the books up to date.
func (s *Subscription) catchUp() {
	if j := &s.journal; len(j.notes) > 0 {
		j.clerk.Wait()
		s.post(j.notes)
		j.notes = j.notes[:0]
	}
}

// directly does something with the books up to date throughout.
func (s *Subscription) directly(do func()) {
	open := s.journal.open
	s.catchUp()
	s.journal.open = false
	do()
	s.journal.open = open
}

func (s *Subscription) post(notes []note) {
	books, g, owed := s.ledger, s.gauges, s.journal.owed
	for i := range notes {
		n := &notes[i]
		if n.steps&arrived != 0 {
			books.Arrive(n.now, n.message)
			g.arrived()
		}
		if n.steps&taken != 0 {
			if since, _ := books.Start(n.now, n.message, true); since != n.message.Due {
				owed[n.message.Ref()] = since
			}
		}
		if n.steps&began != 0 {
			s.begin(n.now, n.message, true)
		}
		if n.steps&handled != 0 {
			g.handled(n.took, int(n.count))
		}
		if n.steps&completed != 0 {
			books.End(n.now, n.message, ledger.Completed, "")
			g.window.completed++
			s.aged(n.now, n.message, n.message.Due)
		}
		if n.steps&levelled != 0 {
			g.levels(n.at, n.queue, int(n.busy))
		}
	}
}

// owedSince corrects what a member was told when the journal could not yet know it.
func (j *journal) owedSince(m schedule.Message, told time.Duration) time.Duration {
	if len(j.owed) == 0 {
		return told
	}
	since, corrected := j.owed[m.Ref()]
	if delete(j.owed, m.Ref()); corrected {
		return since
	}
	return told
}
