package subscription

import (
	"fmt"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/member"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// seat is a member's owner: it tells the ledger and the gauges what happened there.
type seat struct {
	*Subscription
	index  int
	member *member.Member
	presence
	work workGauges
}

func (s *Subscription) addSeat(ordinal int) (err error) {
	st := &seat{Subscription: s, index: len(s.seats)}
	cfg := member.Config{
		Plan: s.plan, Subscriber: s.cfg.Subscriber, Ordinal: ordinal, Line: s.line, Owner: st, Census: s.gauges.census,
		Calls: s.cfg.Calls, Store: s.cfg.Store, Socket: s.cfg.Socket, Linked: s.cfg.Linked, Resource: s.cfg.Resource,
	}
	if s.cfg.Stage != nil {
		cfg.Output = st.output
	}
	if s.partitioner != nil {
		cfg.Partition = st.partition
	}
	st.member, err = member.New(cfg)
	s.seats = append(s.seats, st)
	return err
}

func (st *seat) Wake() {
	if st.group != nil {
		st.touch()
	}
	st.dispatch()
}

func (st *seat) Taken(l *member.Lease) (owedSince time.Duration, first bool) {
	if l.Kind >= member.Replay {
		st.Redelivered(l)
		return l.Due, false
	}
	if st.journal.open {
		st.note(taken).taken = l.ID
		return l.Due, true
	}
	return st.ledger.Start(st.line.Now, l.Message, l.Kind == member.First)
}

func (st *seat) Redelivered(l *member.Lease) {
	st.catchUp()
	if st.ledger.Redeliver(l.Message) {
		st.history.accounts[l.Class].Redeliveries++
	}
}

func (st *seat) Deliveries(l *member.Lease) int64 {
	st.catchUp()
	return st.ledger.Deliveries(l.Message)
}

func (st *seat) Poisoned(l *member.Lease) bool {
	return slices.ContainsFunc(st.poisons, func(p *poison) bool { return p.events[l.Ref()] && p.Befalls(st.member.Ordinal) })
}

func (st *seat) Settle(l *member.Lease, ending member.Ending) {
	outcome, cause := ending.Outcome, ending.Cause
	if outcome == ledger.Completed && st.mayNote(l, ending.OwedSince) {
		st.note(completed).completed = l.ID
		return
	}
	if st.group != nil && !st.group.Settle(st.index, l, outcome) {
		outcome = ledger.Returned
	}
	over := st.resolve(l, outcome, cause, st.member.InMemoryOnly(l))
	switch {
	case outcome == ledger.Completed && !over:
		st.gauges.window.completed++
		st.work.completed++
		st.aged(st.line.Now, l.Message, ending.OwedSince)
	case outcome == ledger.Completed:
		if st.effects == nil { // a handler that reports its effects is judged by those
			st.ledger.Repeated(l.Message)
		}
		if !st.judgedOnArrival(l.Class) {
			st.ledger.Violate(st.line.Now, l.Message, report.RepeatedEffect)
		}
	case ending.Handled && !over && st.ledger.Over(l.Message):
		st.aged(st.line.Now, l.Message, ending.OwedSince)
	}
	st.journal.owedSince(l.Message, 0) // it is in hand no longer
}

func (st *seat) Crashing() {
	if st.group != nil && st.state != out {
		st.state = out
		st.group.Crash(st.index)
	}
}

func (st *seat) Crashed() {
	if st.group == nil {
		st.resetController()
	} else if st.mode.current() == report.Controlled { // the group's mode outlives one member
		st.member.Switch(true)
		st.sweep()
	}
}

func (st *seat) Began(l *member.Lease, first bool) {
	if st.journal.open && first {
		st.note(began).began = l.ID
		return
	}
	st.catchUp()
	st.begin(st.line.Now, l.Message, first)
}

func (st *seat) Handled(took time.Duration, events int) {
	if st.journal.open {
		n := st.note(handled)
		n.took, n.handled = took, uint32(events)
	} else {
		st.gauges.handled(took, events)
	}
}

func (st *seat) WaitedForSlot(d time.Duration) { st.gauges.phase.slotsWaited += float64(d) }
func (st *seat) HeldSlot(d time.Duration)      { st.gauges.phase.slotsHeld += float64(d) }
func (st *seat) StoodStill(d time.Duration)    { st.history.standstill = max(st.history.standstill, d) }

func (st *seat) output(completed []schedule.Message, worker *member.Batch) {
	st.publishing++
	st.gauges.blocked.Set(st.line.At, 1)
	st.cfg.Stage.Publish(completed, worker)
}

func (st *seat) Published() {
	st.publishing--
	st.gauges.blocked.Set(st.line.At, int64(min(1, st.publishing)))
}

// Faulted records a fault of several members once, at the first of them.
func (st *seat) Faulted(f scenario.Fault, what string) {
	if st.group != nil {
		if slices.ContainsFunc(st.seats[:st.index], func(earlier *seat) bool { return f.Befalls(earlier.member.Ordinal) }) {
			return
		}
		if f.Members != nil {
			what += fmt.Sprint(", of members ", *f.Members)
		}
	}
	st.incident(report.Scripted, f.At, f.At+f.Stall+f.Crash+f.Away, what)
}

func (st *seat) Stored(l *member.Lease) {
	st.gauges.phase.admitted++
	st.history.accounts[l.Class].DurableAdmitted++
}

func (st *seat) NotStored(l *member.Lease) {
	st.catchUp()
	st.ledger.Violate(st.line.Now, l.Message, report.NotStored)
}

func (st *seat) StoreFailed(err error) {
	st.Note("store: " + err.Error())
	st.gauges.phase.storeErrors++
}
