package station

import (
	"strings"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/report"
)

// This file is where a station tells its ledger and gauges what happened. A Bare
// station counts its outcomes and does none of the rest.

// checkIn reports whether a delivery is the first of its event.
func (s *Station) checkIn(m schedule.Message) bool {
	if s.cfg.Bare {
		s.history.arrivals++
		return true
	}
	s.history.lastMoved = s.now
	switch s.ledger.Arrive(s.now, m) {
	case ledger.First:
		s.gauges.arrived()
		return true
	case ledger.Repeat:
		s.ledger.Duplicate(m)
		// Only a durable class has an idempotency record to stop a second effect.
		if !s.classes[m.Class].durable {
			s.ledger.Violate(s.now, m, report.RepeatedEffect)
		}
	}
	return false
}

// ArrivedLate records how long the lab itself kept some events from arriving.
func (s *Station) ArrivedLate(by time.Duration) { s.gauges.phase.lateness.Record(by) }

// handOver reports whether an event is going to a worker for the first time.
func (s *Station) handOver(m schedule.Message) (owedSince time.Duration, first bool) {
	if s.cfg.Bare {
		return m.Due, true
	}
	if s.isReplay(m) {
		s.redelivered(m)
		return m.Due, false
	}
	return s.ledger.Start(s.now, m), true
}

func (s *Station) isReplay(m schedule.Message) bool {
	if len(s.vault.replays) == 0 {
		return false
	}
	_, ok := s.vault.replays[m.ID]
	return ok
}

func (s *Station) redelivered(m schedule.Message) {
	s.ledger.Duplicate(m)
	s.history.accounts[m.Class].Redeliveries++
}

func (s *Station) admitted(m schedule.Message) {
	s.gauges.phase.admitted++
	s.history.accounts[m.Class].DurableAdmitted++
}

// end gives an event its outcome, and reports whether the books took it.
func (s *Station) end(m schedule.Message, outcome ledger.Outcome, cause string) bool {
	if s.cfg.Bare {
		s.history.outcomes++
		return false
	}
	if s.isReplay(m) {
		delete(s.vault.replays, m.ID)
		if s.ledger.Ended(m.ID) {
			return false // its effect came before the crash, and its removal did not
		}
	}
	s.noteIfMemoryOnly(m, outcome)
	s.ledger.End(s.now, m, outcome, cause)
	if outcome == ledger.Completed {
		s.gauges.window.completed++
	}
	return true
}

// endHandled is end for an event that a worker had, and so has an age.
func (s *Station) endHandled(m schedule.Message, owedSince time.Duration, outcome ledger.Outcome, cause string) {
	if !s.end(m, outcome, cause) {
		return
	}
	s.gauges.ended(m, s.now-m.Due)
	if s.classes[m.Class].state {
		s.gauges.stale(m.Class, s.now-owedSince)
	}
}

func (s *Station) noteIfMemoryOnly(m schedule.Message, outcome ledger.Outcome) {
	if s.classes[m.Class].exposed && outcome != ledger.Rejected && !s.vault.has(m.ID) {
		s.history.accounts[m.Class].MemoryOnly++
	}
}

func (s *Station) joinedQueue(m schedule.Message) {
	if !s.cfg.Bare {
		s.gauges.joined(m)
	}
}

func (s *Station) leftQueue(tenant uint16) {
	if !s.cfg.Bare {
		s.gauges.waitingByTenant[tenant]--
	}
}

// eachInMemory visits the events in the mailbox and with the workers.
func (s *Station) eachInMemory(visit func(schedule.Message)) {
	s.queue.Each(func(it *item, _ bool) { visit(messageOf(it)) })
	for _, t := range s.crew.tasks.all {
		if t.open {
			visit(t.message)
		}
	}
}

// holdings names every event that the subscriber can show, some of them twice.
func (s *Station) holdings(found func(id uint32)) {
	s.eachInMemory(func(m schedule.Message) { found(m.ID) })
	for _, k := range s.door.line {
		found(k.message.ID)
	}
	for _, m := range s.vault.early {
		found(m.ID)
	}
	for id := range s.vault.entries {
		found(id)
	}
}

// Cause shortens an error or a bus's remark to what a report line can carry.
func Cause(text string) string {
	const limit = 200
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
