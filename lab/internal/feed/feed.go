// Package feed is the contract between the lab and a broker that a user's program reads
// with its own client. The lab publishes the user's messages as they are, and asks the
// broker what the program's group has settled. It never joins that group.
package feed

import (
	"context"
	"fmt"
	"time"

	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// IDHeader is the header, or the field, that holds a message's ID.
const IDHeader = "ce-id"

// Host is a bus whose broker can feed a program.
type Host interface {
	OpenFeed(ctx context.Context, spec Spec) (Feed, error)
}

// Spec asks for a feed. A name that is left empty is made from the run's and the subscriber's.
type Spec struct {
	Subscriber   string
	Topic, Group string
	UseExisting  bool
	Partitions   int // of a log that has to be made
}

// Allow refuses a name that the broker already has, unless the user has consented.
func (s Spec) Allow(exists bool, kind, name string) error {
	if exists && !s.UseExisting {
		return fmt.Errorf("the %s %q already exists, and the run would put its events among yours: "+
			"choose another name, or give --use-existing", kind, name)
	}
	return nil
}

// Feed is one topic, and the group that reads it. Its methods may be called at the same time.
type Feed interface {
	Layout() Layout

	// Route opens a way to the broker for one process. stalled is as a bus.Subscriber's.
	Route(link scenario.Link, stalled func() time.Duration) (Route, error)

	// Provide makes the topic, if it was left for the program to make and is still missing.
	Provide(ctx context.Context) error

	// Publish returns once the broker has every message, and says where each is.
	Publish(ctx context.Context, messages []Message) ([]Position, error)

	Look(ctx context.Context) (Account, error)

	// Close removes what was not on the broker before.
	Close(ctx context.Context) error
}

// Drainer is a Feed that knows no message's standing, and must be read to learn what it holds.
type Drainer interface {
	// Drain is called when the program has gone. It removes the messages that are the run's.
	Drain(ctx context.Context, found func(Message) (ours bool)) error
}

// Layout is a feed as the broker has it.
type Layout struct {
	Broker       report.Broker
	Topic, Group string
	Stream       string // JetStream's
	Partitions   int    // zero for a queue
}

// Message is the user's own, with no envelope.
type Message struct {
	ID, Key   string
	Body      []byte
	Partition int
}

// Position is a message's place in the broker.
type Position struct {
	Partition int
	Offset    uint64
}

// Account is what a broker says of the program's group at one moment.
type Account struct {
	TopicMissing bool
	Joined       bool          // the group is there
	Rebalancing  bool          // the broker is keeping its members waiting
	Backlog      int64         // what waits and, if the broker tells, what is unacknowledged
	Timeout      time.Duration // before a silent member's events go to another; zero if it does not tell

	Standings func(Position) Standing // nil if it cannot say
}

// Standing says how far a message has come.
func (a Account) Standing(p Position) Standing {
	if a.Standings == nil {
		return Unknown
	}
	return a.Standings(p)
}

// Standing is how far a message has come with a group.
type Standing uint8

const (
	Unknown   Standing = iota
	Waiting            // in a log, delivered or not
	Delivered          // and not acknowledged
	Settled            // it will not be delivered again
)

// Held reports whether the broker is known to keep the message for the group.
func (s Standing) Held() bool { return s == Waiting || s == Delivered }

// Route is one process's way to the broker.
type Route interface {
	// URL is the address as the broker's usual clients take it, with any password.
	URL() string

	// Cut closes the connections, returns how many there were, and refuses more until Restore.
	Cut() int
	Restore()

	// OnCommit has a function called with what each of a log's commits would settle, before
	// the broker gets it. Nil ends that.
	OnCommit(func(Account))

	Traffic() Traffic
	Close()
}

// Traffic is what has been seen on a route.
type Traffic struct {
	Direct       bool // the route is not the lab's, so it sees nothing and can cut nothing
	Opened, Open int  // connections

	// What a Kafka client asked for when it joined.
	Group   string
	Session time.Duration
}
