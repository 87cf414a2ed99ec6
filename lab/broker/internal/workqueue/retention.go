package workqueue

import (
	"context"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/bus"
)

// A stream that is too long discards its oldest messages and tells nobody. So the
// publisher notes where each event was stored, and one that the stream's start has
// passed is dropped, unless a member has it or may be about to get it.

const (
	trimEvery = 20 * time.Millisecond

	// inFlight is how long a message may take from the broker to a member that has
	// no link and is not stalled.
	inFlight = time.Second
)

// Shard is a sequence of messages that is trimmed from its start.
type Shard struct {
	Stream    string
	Partition int
}

// Trimmer is a Broker whose drop_oldest names nothing that it drops.
type Trimmer interface {
	// Trim returns the position at which each bounded shard now starts.
	Trim(ctx context.Context) (map[Shard]uint64, error)
}

type stored struct{ position, id uint64 }

// Stored tells where the broker put an event of a topic that drops its oldest.
// Positions grow within a shard.
func (gs *Groups) Stored(m adapter.Message, shard Shard, position uint64) {
	for _, g := range gs.all() {
		if g.reads(m.Topic) {
			g.mu.Lock()
			g.stored[shard] = append(g.stored[shard], stored{position, m.ID})
			g.mu.Unlock()
		}
	}
}

func (q *queue) watchRetention(t Trimmer) {
	type observation struct {
		starts map[Shard]uint64
		at     time.Time
	}
	observed := map[*Group]observation{}
	for adapter.Pause(q.closing, trimEvery) {
		starts, err := t.Trim(q.closing)
		if err != nil {
			continue // the members report an outage, and Remaining any other trouble
		}
		for _, g := range q.groups.all() {
			seen, known := observed[g]
			wait, stalled := g.transit(adapter.MessageSize(q.setup))
			if known && !stalled {
				if time.Since(seen.at) < wait {
					continue
				}
				g.sweep(seen.starts)
			}
			observed[g] = observation{starts, time.Now()}
		}
	}
}

// transit is how long a message of that size may be on its way to a member.
func (g *Group) transit(size int64) (longest time.Duration, stalled bool) {
	for _, m := range g.allMembers() {
		if !m.Active() {
			continue
		}
		took := m.Link.Delay
		if rate := m.Link.Bandwidth; rate > 0 {
			took += time.Duration(float64(g.Consume.Prefetch) * float64(size) / float64(rate) * float64(time.Second))
		}
		longest, stalled = max(longest, took), stalled || m.Stalled() > 0
	}
	return inFlight + longest, stalled
}

// lastTrim is for a group that has no members left, so nothing is on its way. It returns
// the events that are gone from the broker, but that a member had when the run ended.
func (q *queue) lastTrim(ctx context.Context, g *Group) (inHand []uint64, err error) {
	t, trims := q.broker.(Trimmer)
	if !trims || !slices.ContainsFunc(g.Sources, func(topic string) bool { return q.groups.Bounded(topic) != nil }) {
		return nil, nil
	}
	starts, err := t.Trim(ctx)
	return g.sweep(starts), err
}

// sweep declares what the shards' starts have passed, but for the events that it returns,
// which members hold.
func (g *Group) sweep(starts map[Shard]uint64) (inHand []uint64) {
	var dropped []uint64
	members := g.allMembers()
	g.mu.Lock()
	for shard, start := range starts {
		g.stored[shard] = slices.DeleteFunc(g.stored[shard], func(s stored) bool {
			switch {
			case g.finished.has(s.id):
				return true
			case s.position >= start:
				return false
			case slices.ContainsFunc(members, func(m *Member) bool { return m.holds(s.id) }):
				inHand = append(inHand, s.id)
				return false
			}
			dropped = append(dropped, s.id)
			return true
		})
	}
	g.mu.Unlock()
	if len(dropped) > 0 {
		g.Declare(bus.Loss{Outcome: bus.Dropped, Cause: Full, IDs: dropped})
	}
	return inHand
}
