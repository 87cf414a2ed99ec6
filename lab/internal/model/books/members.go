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
	into.Members = make(map[string]report.Member, len(g.members))
	for i := range g.members {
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
	into.Members, into.Partitions = make(map[string]report.Member, len(b.gauges.members)), b.gauges.allPartitions
	for i, m := range b.gauges.members {
		into.Members[b.plan.MemberName(b.cfg.Subscriber, i)] = m.total
	}
}

func (g *gauges) worstLag() (lag int64) {
	for _, p := range g.partitions {
		lag = max(lag, p.LagEnd)
	}
	return lag
}
