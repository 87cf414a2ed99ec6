package books

import (
	"slices"

	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/report"
)

// partitions measure the lag of a log. The zero value is for any other backlog.
type partitions struct {
	partitioner  *schedule.Partitioner
	phase, total []report.Partition
}

// count changes the lag of an event's partition.
func (all *partitions) count(m *schedule.Message, change int64) {
	if all.partitioner != nil {
		all.lag(all.partitioner.Of(m), change)
	}
}

func (all *partitions) lag(partition uint16, change int64) {
	if all.partitioner != nil {
		p := &all.phase[partition]
		p.LagEnd += change
		p.LagMax = max(p.LagMax, p.LagEnd)
	}
}

func (all *partitions) worstLag() (lag int64) {
	for _, p := range all.phase {
		lag = max(lag, p.LagEnd)
	}
	return lag
}

// closePhase returns a phase's figures, and adds them to the run's.
func (all *partitions) closePhase() []report.Partition {
	closed := slices.Clone(all.phase)
	for i, p := range closed {
		all.total[i] = report.Partition{LagEnd: p.LagEnd, LagMax: max(p.LagMax, all.total[i].LagMax)}
		all.phase[i].LagMax = p.LagEnd
	}
	return closed
}
