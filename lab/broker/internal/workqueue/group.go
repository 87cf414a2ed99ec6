package workqueue

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/broker/wire"
	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Group is a subscription, and what its members have done.
type Group struct {
	bus.Group
	health                  // as its members find it
	ID          string      // its name on the broker
	Sources     []string    // its topics' names on the broker, sorted
	Plain       bool        // a plain subscriber's: of Consume, only Prefetch is set
	Begun       func() bool // whether anything has been published
	run         context.Context
	differences sync.Map
	backlog     Backlog
	outage      adapter.Outage

	mu          sync.Mutex
	members     map[string]*Member  // the latest of each name
	finished    idSet               // acknowledged or given up
	unconfirmed map[string][]uint64 // by the reason
	stored      map[int][]stored    // what a length limit may yet discard, by partition
	decoder     *wire.Decoder       // of what is not delivered, and so is not traffic
}

// Differs tells the report how the broker is unlike sim, once however often it matters.
func (g *Group) Differs(how string) {
	if _, said := g.differences.LoadOrStore(how, true); !said {
		g.Group.Differs(how)
	}
}

// Ended reports whether the run is over. Members that leave then do so for the lab's sake,
// which must cost no event: what they held is still pending.
func (g *Group) Ended() bool { return g.run.Err() != nil }

// Size is how many members the group has had, by name.
func (g *Group) Size() int { return len(g.allMembers()) }

// Record puts one of the broker's settings into the report.
func (g *Group) Record(name string, value any) { g.Setting(name, fmt.Sprint(value)) }

// Need refuses a group of the other kind, or one that would share a stream with a group whose
// buffer differs. The stream has one limit, and each must have asked for it.
func (g *Group) Need(kind scenario.ConsumeKind, sharing ...*Group) error {
	switch {
	case g.Plain:
		return nil
	case g.Consume.Kind != kind && kind == scenario.Log:
		return adapter.Unsupported("this broker is a log; write consume: {kind: log}, or use JetStream, RabbitMQ or Redis Streams for a queue")
	case g.Consume.Kind != kind:
		return adapter.Unsupported("this broker is a queue; use Kafka for consume.kind: log")
	}
	for _, other := range sharing {
		if other.Plain || g.Buffer == nil && other.Buffer == nil {
			continue
		}
		if g.Buffer == nil || other.Buffer == nil || *g.Buffer != *other.Buffer || !slices.Equal(g.Sources, other.Sources) {
			return adapter.Unsupported("a buffer here is the limit of a stream that %s reads too; give both the same buffer and topics, or use RabbitMQ, where each has its own queue", other.Name)
		}
	}
	return nil
}

// Overlapping returns those of the others that have a topic in common with g.
func (g *Group) Overlapping(others []*Group) []*Group {
	return list.Filter(others, func(other *Group) bool { return other.Reads(g.Sources...) })
}

// Reads reports whether g has any of those topics.
func (g *Group) Reads(topics ...string) bool {
	return slices.ContainsFunc(topics, func(topic string) bool { return slices.Contains(g.Sources, topic) })
}

// Overflow is what becomes of an event that g's buffer has no room for.
func (g *Group) Overflow() bus.Outcome {
	if g.Buffer != nil && g.Buffer.OnFull == scenario.RejectNewest {
		return bus.Rejected
	}
	return bus.Dropped
}

// The causes of the losses that every broker has.
const (
	Full         = "the queue was full"
	DeadLettered = "dead-lettered"
)

// GiveUp declares the loss of a message that the broker will not deliver again.
func (g *Group) GiveUp(message []byte, outcome bus.Outcome, cause string) {
	if id, ok := g.identify(message); ok {
		g.finish(id)
		g.Declare(bus.Loss{Outcome: outcome, Cause: cause, IDs: []uint64{id}})
	}
}

// Finished reports whether a message's event was acknowledged or given up.
func (g *Group) Finished(message []byte) bool {
	id, ok := g.identify(message)
	return ok && g.isFinished(id)
}

func (g *Group) isFinished(id uint64) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.finished.has(id)
}

func (g *Group) identify(message []byte) (id uint64, ok bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	e, err := g.decoder.Decode(message)
	return e.ID, err == nil
}

func (g *Group) finish(id uint64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.finished.add(id)
}

func (g *Group) admit(m *Member) (predecessor *Member) {
	g.mu.Lock()
	defer g.mu.Unlock()
	predecessor, g.members[m.Name] = g.members[m.Name], m
	return predecessor
}

func (g *Group) allMembers() []*Member {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Collect(maps.Values(g.members))
}

func (g *Group) awaitMembers(ctx context.Context) error {
	for _, m := range g.allMembers() {
		select {
		case <-m.Done():
		case <-ctx.Done():
			return fmt.Errorf("%s has not left", m.Name)
		}
	}
	return nil
}

// Groups is the groups of a run, and the adapter.Reporter of its publisher.
type Groups struct {
	health // as the publisher finds it

	mu   sync.Mutex
	list []*Group // replaced whole, so that a reader may keep it
}

func (gs *Groups) all() []*Group {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	return gs.list
}

func (gs *Groups) add(g *Group) {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	gs.list = append(slices.Clip(gs.list), g)
}

func (gs *Groups) remove(g *Group) {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	gs.list = list.Filter(gs.list, func(other *Group) bool { return other != g })
}

func (gs *Groups) named(name string) (*Group, error) {
	for _, g := range gs.all() {
		if g.Name == name && !g.Plain {
			return g, nil
		}
	}
	return nil, fmt.Errorf("no group %q has been created", name)
}

// reading makes no list, since it may be asked for every event.
func (gs *Groups) reading(topics ...string) iter.Seq[*Group] {
	return func(yield func(*Group) bool) {
		for _, g := range gs.all() {
			if g.Reads(topics...) && !yield(g) {
				return
			}
		}
	}
}

// Bounded returns the first group of any of those topics that has a buffer, or nil.
func (gs *Groups) Bounded(topics ...string) *Group {
	g, _ := list.Find(gs.all(), func(g *Group) bool { return g.Buffer != nil && g.Reads(topics...) })
	return g
}

// Lose declares an event lost to every group of its topic.
func (gs *Groups) Lose(topic string, id uint64, outcome bus.Outcome, cause string) {
	for g := range gs.reading(topic) {
		g.Declare(bus.Loss{Outcome: outcome, Cause: cause, IDs: []uint64{id}})
	}
}
