package workqueue

import (
	"context"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/scenario"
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

// Trimmer is a Backlog whose buffer is the limit of one stream, which names nothing that it
// drops. Of the groups that share a stream, only the first that has a buffer is asked.
type Trimmer interface {
	// Trim returns the position at which each partition now starts. A queue has only partition 0.
	Trim(ctx context.Context) (map[int]uint64, error)
}

type stored struct{ position, id uint64 }

// Stored tells where the broker put an event, which matters if its topic drops the oldest.
// Positions grow within a partition.
func (gs *Groups) Stored(m adapter.Message, partition int, position uint64) {
	if bounded := gs.Bounded(m.Topic); bounded == nil || bounded.Buffer.OnFull != scenario.DropOldest {
		return
	}
	for g := range gs.reading(m.Topic) {
		g.mu.Lock()
		g.stored[partition] = append(g.stored[partition], stored{position, m.ID})
		g.mu.Unlock()
	}
}

// keepLimit tries the limit of a stream that g is the first to bound, and watches what it drops.
func (q *queue) keepLimit(ctx context.Context, g *Group) error {
	t, trims := g.backlog.(Trimmer)
	if !trims || q.groups.Bounded(g.Sources...) != g {
		return nil
	}
	_, err := t.Trim(ctx)
	if err == nil && g.Buffer.OnFull == scenario.DropOldest {
		q.running.Go(func() { q.watchRetention(t, g.Sources) })
	}
	return Need("to keep the buffer's limit", err)
}

func (q *queue) watchRetention(t Trimmer, topics []string) {
	type observation struct {
		starts map[int]uint64
		at     time.Time
	}
	observed := map[*Group]observation{}
	for adapter.Pause(q.Closing, trimEvery) {
		starts, err := t.Trim(q.Closing)
		if err != nil {
			continue // the members report an outage, and Remaining any other trouble
		}
		for g := range q.groups.reading(topics...) {
			seen, known := observed[g]
			wait, stalled := g.transit(q.MessageSize())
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
	bounded := q.groups.Bounded(g.Sources...)
	if _, trims := g.backlog.(Trimmer); !trims || bounded == nil {
		return nil, nil
	}
	starts, err := bounded.backlog.(Trimmer).Trim(ctx)
	return g.sweep(starts), err
}

// sweep declares what the partitions' starts have passed, but for the events that it returns,
// which members hold.
func (g *Group) sweep(starts map[int]uint64) (inHand []uint64) {
	var dropped []uint64
	members := g.allMembers()
	g.mu.Lock()
	for partition, start := range starts {
		g.stored[partition] = slices.DeleteFunc(g.stored[partition], func(s stored) bool {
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
