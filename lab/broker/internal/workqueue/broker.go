// Package workqueue is what the adapters for queues and logs have in common.
//
// A Broker knows one client library. The bus over it keeps each member within its
// prefetch, cuts a crashed member's transport, reconnects, and finds which events a
// length limit has cost. A plain subscriber is a group of one that acknowledges
// what it has delivered. One process has all of a run's groups.
package workqueue

import (
	"context"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/internal/feed"
)

// Broker is one broker's client, for one run.
type Broker interface {
	// Open connects over transport, which it keeps for managing the run. It refuses a
	// payload that the broker cannot carry.
	Open(transport *adapter.Transport) error

	// Sender connects a publisher.
	Sender(transport *adapter.Transport, to *Groups) (adapter.Sender, error)

	// Create makes the broker keep events for g, or refuses g's settings. others
	// are the groups that it has already. Calls do not overlap.
	Create(ctx context.Context, g *Group, others []*Group) (Backlog, error)

	// Feed is for a user's program to read. It is given the run's own names, for those
	// that the spec leaves empty.
	Feed(ctx context.Context, spec feed.Spec, own feed.Layout) (feed.Feed, error)

	// Close removes what is left of the run from the broker, and disconnects. It is
	// called after an Open that failed, too, whose transport is then cut.
	Close(ctx context.Context) error
}

// Backlog is what a broker keeps for one group.
type Backlog interface {
	// Consumer prepares a member's end, and does not connect it. Its Leave completes
	// what was settled, and hands back the rest.
	Consumer(m *Member) adapter.Consumer

	// Remaining yields each message that is not acknowledged, oldest first. It is
	// called once, when there are no members, and may use the messages up.
	Remaining(ctx context.Context, yield func(message []byte)) error

	// Remove takes the group off the broker.
	Remove(ctx context.Context) error
}

// Sharer is a Consumer that is not ready for a run until it has its partitions.
type Sharer interface {
	AwaitShare(ctx context.Context) error
}
