package subscription

import (
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/meter"
	"github.com/pressurelab/pressurelab/lab/report"
)

// workGauges measure one member of a group.
type workGauges struct {
	completed int64 // in this phase
	waiting   int
	busy      meter.Level
	total     report.Member

	// Idleness counts only while events wait, so it is read off the time for which they have.
	idle     bool
	idleFrom float64
	idleFor  float64
}

func (st *seat) measure() {
	w, waiting, busy := &st.work, st.member.Waiting(), st.member.Busy()
	st.sharing.waiting, w.waiting = st.sharing.waiting+waiting-w.waiting, waiting
	st.sharing.busy += busy - int(w.busy.Value())
	w.busy.Set(st.line.At, int64(busy))
	if idle := st.state == in && waiting+busy == 0 && !st.member.Paused(); idle != w.idle {
		st.countIdleness(st.line.At)
		w.idle = idle
	}
}

func (st *seat) countIdleness(at time.Duration) {
	w, backlogged := &st.work, st.gauges.backlogged.Area(at)
	if w.idle {
		w.idleFor += backlogged - w.idleFrom
	}
	w.idleFrom = backlogged
}

// closeMembers writes a phase's figures of members and partitions, and adds them to the run's.
func (s *Subscription) closeMembers(at time.Duration, into *report.Stats) {
	into.Members = make(map[string]report.Member, len(s.seats))
	for _, st := range s.seats {
		st.countIdleness(at)
		w := &st.work
		phase := report.Member{Completed: w.completed, Busy: busyMillis(w.busy.Cut(at)), Idle: busyMillis(w.idleFor)}
		into.Members[s.MemberName(st.index)] = phase
		w.total = report.Member{Completed: w.total.Completed + phase.Completed, Busy: w.total.Busy + phase.Busy, Idle: w.total.Idle + phase.Idle}
		w.completed, w.idleFor = 0, 0
	}
	g := s.gauges
	into.Partitions = slices.Clone(g.partitions)
	for i, p := range g.partitions {
		g.allPartitions[i] = report.Partition{LagEnd: p.LagEnd, LagMax: max(p.LagMax, g.allPartitions[i].LagMax)}
		g.partitions[i].LagMax = p.LagEnd
	}
}

func (s *Subscription) totalMembers(into *report.Stats) {
	into.Members, into.Partitions = make(map[string]report.Member, len(s.seats)), s.gauges.allPartitions
	for _, st := range s.seats {
		into.Members[s.MemberName(st.index)] = st.work.total
	}
}

func (g *gauges) worstLag() (lag int64) {
	for _, p := range g.partitions {
		lag = max(lag, p.LagEnd)
	}
	return lag
}
