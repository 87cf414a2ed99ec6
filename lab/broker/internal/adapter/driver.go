// Package adapter is what the broker adapters have in common.
//
// A Driver knows how to publish and subscribe with one client library. Bus
// does the rest: it encodes events, names topics, gives the publisher and each
// subscriber a Transport of its own, and bounds connecting and closing by cutting
// that transport, which works whatever timeouts the client has.
package adapter

import (
	"context"
	"time"

	"github.com/pressurelab/pressurelab/lab/broker/wire"
	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

const (
	// ConnectLimit is how long a broker may take to accept a connection.
	ConnectLimit = 4 * time.Second

	// CloseLimit is how long a connection may take to finish its work.
	CloseLimit = 3 * time.Second

	// RetryPause lies between a lost connection and each attempt at a new one.
	RetryPause = 100 * time.Millisecond
)

// Endpoint is a broker as one run meets it.
type Endpoint struct {
	Name      string // the broker and its address, without credentials
	Separator string // between the levels of a topic
	Setup     bus.Setup
}

func (e Endpoint) String() string { return e.Name }

// Topic is the run's own name on the broker for a topic, or for anything else that it makes.
func (e Endpoint) Topic(name string) string { return wire.Topic(e.Setup.Run, name, e.Separator) }

// Driver is one broker's client, for one bus.
type Driver interface {
	// Unapplied returns those of a subscriber's options that have no effect. It is not
	// given socket_buffer, which always has one.
	Unapplied(scenario.BusOptions) scenario.BusOptions

	// Publisher connects over transport. It is called once, before any Subscribe.
	Publisher(transport *Transport, to Reporter) (Publisher, error)

	// Subscribe connects over the inbox's transport, and returns once the broker has
	// confirmed. By the end of its Leave, which may take any time, the consumer has
	// handed the inbox all that was on its way.
	Subscribe(in *Inbox) (Consumer, error)
}

// Drainer is a Consumer that still has messages for its inbox after its last Close.
type Drainer interface {
	Drain()
}

// Publisher is a connection that sends. Its methods may be called at the same time.
type Publisher interface {
	// Publish keeps nothing of m.Data once it has returned.
	Publish(ctx context.Context, m Message) error

	// Flush waits, for CloseLimit at most, until the broker has all that was published.
	Flush() error

	// Close waits until the broker has all that was published, and disconnects.
	Close()
}

// Reporter hears of a publisher's trouble once Publish can no longer return it.
type Reporter interface {
	Note(what string)

	// Rejected owns up to an event that the broker refused. An unknown ID is zero.
	Rejected(topic string, reply error, id uint64)

	// Unconfirmed owns up to an event that the broker may or may not have.
	Unconfirmed(topic string, why error, id uint64)
}

// Message is an encoded event.
type Message struct {
	ID    uint64
	Topic string // as the broker knows it
	Key   string
	Data  []byte
}
