package workqueue

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/broker/wire"
	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Member is one consumer in its group, from Join until it leaves or crashes.
type Member struct {
	*adapter.Session
	bus.Member // whose Offer is for this package to call

	group   *Group
	decoder *wire.Decoder
	offer   func(message []byte, d bus.Delivery)

	leftEarly atomic.Bool // before the run ended

	held  atomic.Int64
	freed chan struct{} // holds a token after a release

	mu  sync.Mutex
	ids map[uint64]int // of what it holds, where a length limit makes that matter
}

func (g *Group) newMember(session *adapter.Session, spec bus.Member, decoder *wire.Decoder) *Member {
	m := &Member{Session: session, Member: spec, group: g, decoder: decoder, freed: make(chan struct{}, 1)}
	if g.Buffer != nil {
		m.ids = map[uint64]int{}
	}
	return m
}

// Room waits until the member can take at least n more events, and returns how many.
// It returns zero if ctx ends first. Like Offer, it is for one goroutine.
func (m *Member) Room(ctx context.Context, n int) int {
	for ctx.Err() == nil {
		if room := m.group.Consume.Prefetch - int(m.held.Load()); room >= n {
			return room
		}
		select {
		case <-m.freed:
		case <-ctx.Done():
		}
	}
	return 0
}

// Offer hands a message to the member once it has room, and keeps the message. It
// returns false if ctx ended first. settle passes the member's answer to the broker.
// If the connection is lost it can only drop it, and the broker repeats the event.
func (m *Member) Offer(ctx context.Context, message []byte, partition int, settle func(bus.Settlement)) bool {
	if m.Room(ctx, 1) == 0 {
		return false
	}
	e, err := m.decoder.Decode(message)
	if err != nil {
		m.group.Foreign()
		settle(bus.Ack)
		return true
	}
	id, early := e.ID, m.group.Consume.Ack == scenario.AckBefore
	m.hold(id, +1)
	d := bus.Delivery{Event: e, Partition: partition, Settle: func(s bus.Settlement) error {
		if !m.Active() {
			return nil
		}
		if s == bus.Ack {
			m.group.finish(id)
		}
		if settle(s); !early {
			m.hold(id, -1)
		}
		return nil
	}}
	if early {
		d.Release = func() { m.hold(id, -1) }
	}
	m.offer(message, d)
	return true
}

func (m *Member) hold(id uint64, change int) {
	m.held.Add(int64(change))
	if m.ids != nil {
		m.mu.Lock()
		if m.ids[id] += change; m.ids[id] == 0 {
			delete(m.ids, id)
		}
		m.mu.Unlock()
	}
	if change < 0 {
		adapter.TrySend(m.freed, struct{}{})
	}
}

// holds is still true of what the member had when the run ended.
func (m *Member) holds(id uint64) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.ids[id] > 0 && (m.Active() || m.group.Ended() && !m.leftEarly.Load())
}
