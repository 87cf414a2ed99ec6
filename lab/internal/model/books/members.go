package books

import (
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/meter"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/report"
)

// memberGauges measure one of the members that share a subscription.
type memberGauges struct {
	completed int64 // in this phase
	busy      meter.Level
	total     report.Member

	// Idleness counts only while events wait, so it is read off the time for which they have.
	idle     bool
	idleFrom float64
	idleFor  float64
}

// Members are the gauges of the members that share a subscription, by index from 0.
type Members struct {
	line       *timeline.Timeline
	name       func(index int) string
	each       []memberGauges
	backlogged meter.Level // 1 while events wait

	paid        meter.Level
	since       time.Duration // when that last changed
	ready, most int           // the latter in this phase
	named       int           // the indexes that there have been members under

	seconds  float64 // over the phases so far
	mostEver int
}

// Count follows a change in one member. Those paid for have been asked for, and have not gone.
func (all *Members) Count(changed, paid, ready int) {
	all.note(all.line.At)
	all.paid.Set(all.line.At, int64(paid))
	all.ready, all.named = ready, max(all.named, changed+1)
}

// note leaves out a number that held for no time, in the middle of an instant's changes.
func (all *Members) note(at time.Duration) {
	if at > all.since {
		all.most, all.since = max(all.most, int(all.paid.Value())), at
	}
}

// Credit counts a completed event for a member.
func (all *Members) Credit(member int) {
	if all.each != nil {
		all.each[member].completed++
	}
}

// Measure records how many of a member's workers are busy, and whether it could
// work and has nothing to do.
func (all *Members) Measure(member, busy int, idle bool) {
	m := &all.each[member]
	if m.busy.Set(all.line.At, int64(busy)); idle != m.idle {
		m.countIdleness(all.backlogged.Area(all.line.At))
		m.idle = idle
	}
}

func (m *memberGauges) countIdleness(backlogged float64) {
	if m.idle {
		m.idleFor += backlogged - m.idleFrom
	}
	m.idleFrom = backlogged
}

// closePhase writes a phase's figures, and adds them to the run's. The final drain is not paid for.
func (all *Members) closePhase(at time.Duration, drain bool, into *report.Stats) {
	all.note(at)
	into.MemberSeconds, into.MembersMax = all.paid.Cut(at)/float64(time.Second), all.most
	if all.mostEver, all.most = max(all.mostEver, all.most), 0; !drain {
		all.seconds += into.MemberSeconds
	}
	into.Members = make(map[string]report.Member, all.named)
	for i := range all.named {
		m := &all.each[i]
		m.countIdleness(all.backlogged.Area(at))
		phase := report.Member{Completed: m.completed, Busy: busyMillis(m.busy.Cut(at)), Idle: busyMillis(m.idleFor)}
		into.Members[all.name(i)] = phase
		m.total = report.Member{Completed: m.total.Completed + phase.Completed, Busy: m.total.Busy + phase.Busy, Idle: m.total.Idle + phase.Idle}
		m.completed, m.idleFor = 0, 0
	}
}

func (all *Members) total(into *report.Stats) {
	into.MemberSeconds, into.MembersMax = all.seconds, all.mostEver
	into.Members = make(map[string]report.Member, all.named)
	for i, m := range all.each[:all.named] {
		into.Members[all.name(i)] = m.total
	}
}
