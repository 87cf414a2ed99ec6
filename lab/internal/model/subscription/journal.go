package subscription

import (
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/member"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
)

// Clerk does one job at a time, beside the goroutine that drives the subscription.
type Clerk interface {
	Start(job func())
	Wait() // returns at once if there is no job
}

// Waking the clerk takes microseconds, so it is left to an arrival until a worker has no room for its notes.
const (
	enoughNotes = 512
	mostNotes   = 4096

	lead = 300 * time.Microsecond // in which the clerk gets through what it is given
)

// journal keeps the ledger and the meters off the path of a user's handler. The steps of
// an ordinary delivery are only noted, and a clerk enters them in the books. Whatever
// else touches those calls catchUp first.
type journal struct {
	clerk    Clerk
	open     bool
	queues   bool // every event of the load just joins the mailbox
	notes    []note
	last     *note  // of those, or one that is closed
	posting  []note // the clerk's
	post     func()
	handedAt time.Duration

	owed map[schedule.Ref]time.Duration // for events in hand that make good an older update
}

// step is part of a delivery. The steps of one note were taken in this order, which is
// that of a worker going from one event to the next.
type step uint8

const (
	arrived step = 1 << iota
	handled
	completed
	taken
	levelled
	began
	closed // to further steps
)

// note names events by their IDs.
type note struct {
	at, now, took                    time.Duration
	arrived, completed, taken, began uint32
	behind                           uint32 // the events that followed the one that arrived, each to wait behind the last
	queue, busy, handled             uint32
	steps                            step
}

// openJournal leaves it shut where the books decide something, as they do about a
// repeat, a stage's output or poison.
func (s *Subscription) openJournal() {
	j, resent := &s.journal, slices.ContainsFunc(s.classes, func(c class) bool { return c.resent })
	if s.cfg.Clerk == nil || s.cfg.OutsideBus || s.group != nil || len(s.plan.Streams) > 1 || resent || s.poisons != nil || s.gauges.census != nil {
		return
	}
	j.clerk, j.open, j.last, j.owed = s.cfg.Clerk, true, &note{steps: closed}, map[schedule.Ref]time.Duration{}
	j.queues = s.reception.Whole && !s.declared.HasMailbox() && s.declared.Link == nil && s.plan.Publishers() == 1
	if len(s.plan.Subscribers) <= fineSubscribers { // so that nothing has to grow while a handler waits
		j.notes, j.posting = make([]note, 0, 3*enoughNotes), make([]note, 0, 3*enoughNotes)
		s.gauges.reserve()
	}
	j.post = func() { s.post(j.posting) }
}

// note adds a step to the last note if it follows on from that, and otherwise to a new one.
func (s *Subscription) note(step step) *note {
	n := s.journal.last
	if n.steps >= step || n.now != s.line.Now {
		return s.newNote(step)
	}
	n.steps |= step
	return n
}

func (s *Subscription) newNote(first step) *note {
	j := &s.journal
	// Closing a window needs the books, so most of its notes are handed over just before.
	closing := s.line.Now >= s.history.window.End-lead && j.handedAt < s.history.window.End-lead
	if n := len(j.notes); n == mostNotes || first == arrived && n >= enoughNotes || closing && n >= enoughNotes/4 {
		j.clerk.Wait()
		j.notes, j.posting, j.handedAt = j.posting[:0], j.notes, s.line.Now
		j.clerk.Start(j.post)
	}
	j.notes = append(j.notes, note{}) // filled in place, since copying a literal stalls the processor
	j.last = &j.notes[len(j.notes)-1]
	j.last.now, j.last.steps = s.line.Now, first
	return j.last
}

// Queue takes a run of the load in one step, if all that can happen to it is to wait for
// a worker. It reports whether it did.
func (s *Subscription) Queue(run []schedule.Message) bool {
	m, first := s.seats[0].member, run[0].ID
	if !s.journal.open || !s.journal.queues || m.Busy() < m.Workers() || m.Down() || int(run[len(run)-1].ID-first) != len(run)-1 {
		return false
	}
	for _, message := range run {
		m.Offer(&member.Lease{Message: message})
	}
	s.history.lastMoved, s.waiting = s.line.Now, m.Waiting()
	n := s.note(arrived)
	n.arrived, n.behind = first, uint32(len(run)-1)
	s.setLevels(s.line.At, int64(s.waiting))
	return true
}

// mayNote reports whether an event's ID is all that the clerk needs to enter its completion.
func (s *Subscription) mayNote(l *member.Lease, owedSince time.Duration) bool {
	return s.journal.open && l.Kind == member.First && owedSince == l.Due && !s.classes[l.Class].durable
}

func (st *seat) Completed(l *member.Lease, owedSince, took time.Duration) bool {
	if st.admission.blocks || !st.mayNote(l, owedSince) {
		return false
	}
	st.StoodStill(took - st.member.Service())
	n := st.note(handled)
	n.steps |= completed
	n.took, n.handled, n.completed = took, 1, l.ID
	return true
}

func (st *seat) CarriedOn(l *member.Lease) {
	st.waiting, st.busy = st.member.Waiting(), st.member.Busy()
	n := st.note(taken)
	n.steps |= levelled | began
	n.taken, n.began, n.at, n.queue, n.busy = l.ID, l.ID, st.line.At, uint32(st.waiting), uint32(st.busy)
}

// catchUp brings the books up to date.
func (s *Subscription) catchUp() {
	if j := &s.journal; len(j.notes) > 0 {
		j.clerk.Wait()
		s.post(j.notes)
		j.notes, j.last.steps = j.notes[:0], closed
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
	books, g := s.ledger, s.gauges
	for i := range notes {
		n := &notes[i]
		if n.steps&arrived != 0 {
			books.Arrive(n.now, books.Message(n.arrived))
			g.arrived()
			for i := range n.behind {
				g.levels(n.at, int64(n.queue-n.behind+i), int(n.busy))
				books.Arrive(n.now, books.Message(n.arrived+i+1))
				g.arrived()
			}
		}
		if n.steps&handled != 0 {
			g.handled(n.took, int(n.handled))
		}
		if n.steps&completed != 0 {
			m := books.Message(n.completed)
			books.End(n.now, m, ledger.Completed, "")
			g.window.completed++
			s.aged(n.now, m, m.Due)
		}
		if n.steps&taken != 0 {
			m := books.Message(n.taken)
			if since, _ := books.Start(n.now, m, true); since != m.Due {
				s.journal.owed[m.Ref()] = since
			}
		}
		if n.steps&levelled != 0 {
			g.levels(n.at, int64(n.queue), int(n.busy))
		}
		if n.steps&began != 0 {
			s.begin(n.now, books.Message(n.began), true)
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
