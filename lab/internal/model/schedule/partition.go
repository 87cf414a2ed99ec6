package schedule

import (
	"math/rand/v2"
	"slices"

	"github.com/pressurelab/pressurelab/lab/bus"
)

// Publishers returns how many publish the load at once.
func (p *Plan) Publishers() int { return max(1, p.Scenario.Publishers) }

// PublisherOf returns who publishes an event of the load. Each key has one publisher.
func (p *Plan) PublisherOf(m Message) int {
	switch n := p.Scenario.Publishers; {
	case n <= 1:
		return 0
	case p.Keyless(m):
		return int(m.ID % uint32(n))
	default:
		return int(m.Lane % uint32(n))
	}
}

// Partitioner finds the partition of a log to which a message goes.
type Partitioner struct {
	plan       *Plan
	partitions int
	exact      bool
	byLane     []uint16 // from 1, once known
}

// NewPartitioner returns one that agrees with bus.Partition. Unless it is exact, it
// spreads commands without keys as evenly, but does not spend time on making their UUIDs.
func (p *Plan) NewPartitioner(partitions int, exact bool) *Partitioner {
	traced := slices.ContainsFunc(p.Phases, func(phase Phase) bool { return len(phase.Recorded) > 0 })
	return &Partitioner{plan: p, partitions: partitions, exact: exact || traced, byLane: make([]uint16, p.Lanes)}
}

// Of counts from 0.
func (p *Partitioner) Of(m *Message) uint16 {
	if known := p.byLane[m.Lane]; known > 0 {
		return known - 1
	}
	return p.hash(m)
}

// Prepare finds the partitions of some keys ahead of their events, which then find them in the processor's cache.
func (p *Partitioner) Prepare(messages []Message) {
	for i := range messages {
		if m := &messages[i]; p.byLane[m.Lane] == 0 && !p.plan.Keyless(*m) {
			p.hash(m)
		}
	}
}

func (p *Partitioner) hash(m *Message) uint16 {
	keyless := p.plan.Keyless(*m)
	if keyless && !p.exact {
		return uint16(rand.NewPCG(*p.plan.Scenario.Seed, uint64(m.ID)).Uint64() % uint64(p.partitions))
	}
	partition := uint16(bus.Partition(bus.Event{Key: p.plan.Key(*m)}, p.partitions))
	if !keyless {
		p.byLane[m.Lane] = partition + 1
	}
	return partition
}
