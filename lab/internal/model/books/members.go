package books

import (
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/meter"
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

// headcount measures how many members there are.
type headcount struct {
	paid        meter.Level
	since       time.Duration // when that last changed
	ready, most int           // the latter in this phase
	named       int           // the indexes that there have been members under

	seconds  float64 // over the phases so far
	mostEver int
}

// CountMembers follows a change in one member. Those paid for have been asked for, and have not gone.
func (b *Books) CountMembers(changed, paid, ready int) {
	h := &b.gauges.headcount
	h.note(b.line.At)
	h.paid.Set(b.line.At, int64(paid))
	h.ready, h.named = ready, max(h.named, changed+1)
}

// note leaves out a number that held for no time, in the middle of an instant's changes.
func (h *headcount) note(at time.Duration) {
	if at > h.since {
		h.most, h.since = max(h.most, int(h.paid.Value())), at
	}
}

// Scaled records an autoscaler's decision, and the backlog that it saw.
func (b *Books) Scaled(from, to int, backlog int64) {
	b.history.scalings = append(b.history.scalings, report.Scaling{At: report.ToMillis(b.line.At), Subscriber: b.declared.Name, From: from, To: to, Backlog: backlog})
}

// Credit counts a completed event for a member, from 0.
func (b *Books) Credit(member int) {
	if b.shared {
		b.gauges.members[member].completed++
	}
}

// MeasureMember records how many of a member's workers are busy, and whether it could
// work and has nothing to do.
func (b *Books) MeasureMember(member, busy int, idle bool) {
	if !b.shared {
		return
	}
	m := &b.gauges.members[member]
	if m.busy.Set(b.line.At, int64(busy)); idle != m.idle {
		m.countIdleness(b.gauges.backlogged.Area(b.line.At))
		m.idle = idle
	}
}

func (m *memberGauges) countIdleness(backlogged float64) {
	if m.idle {
		m.idleFor += backlogged - m.idleFrom
	}
	m.idleFrom = backlogged
}

// closeMembers writes a phase's figures of members and partitions, and adds them to the run's.
func (b *Books) closeMembers(at time.Duration, into *report.Stats) {
	g := b.gauges
	h := &g.headcount
	h.note(at)
	into.MemberSeconds, into.MembersMax = h.paid.Cut(at)/float64(time.Second), h.most
	if h.mostEver, h.most = max(h.mostEver, h.most), 0; g.phaseIndex < len(b.plan.Phases) {
		h.seconds += into.MemberSeconds
	}
	into.Members = make(map[string]report.Member, h.named)
	for i := range h.named {
		m := &g.members[i]
		m.countIdleness(g.backlogged.Area(at))
		phase := report.Member{Completed: m.completed, Busy: busyMillis(m.busy.Cut(at)), Idle: busyMillis(m.idleFor)}
		into.Members[b.plan.MemberName(b.cfg.Subscriber, i)] = phase
		m.total = report.Member{Completed: m.total.Completed + phase.Completed, Busy: m.total.Busy + phase.Busy, Idle: m.total.Idle + phase.Idle}
		m.completed, m.idleFor = 0, 0
	}
	into.Partitions = slices.Clone(g.partitions)
	for i, p := range g.partitions {
		g.allPartitions[i] = report.Partition{LagEnd: p.LagEnd, LagMax: max(p.LagMax, g.allPartitions[i].LagMax)}
		g.partitions[i].LagMax = p.LagEnd
	}
}

func (b *Books) totalMembers(into *report.Stats) {
	h := &b.gauges.headcount
	into.MemberSeconds, into.MembersMax = h.seconds, h.mostEver
	into.Members, into.Partitions = make(map[string]report.Member, h.named), b.gauges.allPartitions
	for i, m := range b.gauges.members[:h.named] {
		into.Members[b.plan.MemberName(b.cfg.Subscriber, i)] = m.total
	}
}

func (g *gauges) worstLag() (lag int64) {
	for _, p := range g.partitions {
		lag = max(lag, p.LagEnd)
	}
	return lag
}
