// Package bus is the contract between the lab and a bus under test.
//
// The lab subscribes once for each subscriber and topic, publishes, and closes the
// bus when the run is over. It publishes from one goroutine, unless the scenario has
// several publishers, a stage or a resend. It judges the bus from outside: an
// event that is neither delivered nor declared lost is unaccounted.
// labtest.TestBus checks an adapter against this contract.
package bus

import (
	"context"
	"time"

	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Bus carries each event to every subscriber of its topic.
type Bus interface {
	// Subscribe returns once s will get every event that is published later.
	// ctx ends when the run does, just before Close, or when s goes away. Subscribe
	// is then called again on its return, while events are being published.
	Subscribe(ctx context.Context, s Subscriber) error

	// Publish may block, which shows as age. An error means that the event
	// was not accepted. ctx ends when the run does.
	Publish(ctx context.Context, e Event) error

	// Close stops delivery and waits for the bus's goroutines. By then
	// Deliver no longer blocks, and what it is still given counts as pending.
	Close() error
}

// Opener makes a fresh bus for one run.
type Opener func(ctx context.Context, setup Setup) (Bus, error)

// Setup is what a bus is told about the run that it will carry.
type Setup struct {
	// Run is letters and digits that no other run shares. A broker puts it
	// into every topic, so that runs on one server do not meet.
	Run     string
	Options scenario.BusOptions

	// Payload is the size of the largest. A bus that cannot carry it says so now, with
	// an error that wraps errors.ErrUnsupported.
	Payload scenario.Size

	// Names is the most that one event's scenario, topic, class, tenant and key take.
	Names scenario.Size

	// Length is the most that the phases and the drain can take, or zero if that is not
	// known. A bus may let what it creates expire after it, in case the lab is killed.
	Length time.Duration
}

// Event is the envelope of one publication.
type Event struct {
	Scenario string // the scenario's name
	Topic    string
	ID       uint64 // counts from 1, in schedule order
	Class    string
	Tenant   string
	Key      string
	Sequence uint64        // counts from 1 within a key, or within a command class
	Due      time.Duration // when it was to be published, since the run's start
	Delete   bool          // the key is gone
	Payload  []byte        // shared between events: read it, or copy it
}

// Subscriber is the lab's end of a subscription. Every function is set, and
// may be called from any goroutine.
type Subscriber struct {
	Name    string
	Topic   string
	Options scenario.BusOptions // the scenario's, overridden by the subscriber's
	Link    scenario.Link       // for a Linked bus to impose

	// Deliver hands over an event. It blocks while the subscriber has no room and,
	// if that has one worker and no mailbox, until the handling has ended. It keeps
	// nothing of the event once it has returned.
	Deliver func(Event)

	// Declare owns up to events that will never be delivered.
	Declare func(Loss)

	// Foreign counts a message that is not an event, or cannot be decoded.
	Foreign func()

	// Note puts an incident, such as a disconnect, into the report.
	Note func(what string)

	// Disconnected reports that the subscriber was cut off, and why. The report
	// dates the outage, which lasts until the result is called.
	Disconnected func(why string) (reconnected func())

	// Stalled says how much longer a fault keeps the connection from being
	// read, or zero. An adapter with a socket asks before each read.
	Stalled func() time.Duration
}

// Loss is a bus's own account of what it did not deliver to one subscriber.
type Loss struct {
	Outcome Outcome
	Cause   string   // a few words, the same for every loss of its sort
	IDs     []uint64 // the events, if the bus knows them
	Count   int      // how many more, if it does not
}

// Outcome is how a bus disposed of an event.
type Outcome uint8

const (
	Dropped      Outcome = iota // lost after it was accepted
	Replaced                    // superseded by a newer value of its key
	Rejected                    // refused before it was accepted
	Sampled                     // left out on purpose
	Stale                       // too late to be of use
	DeadLettered                // given up on, after all its attempts
)

// Linked is a Bus that slows each subscriber's connection to its Link, so that a
// backlog builds up in the broker. On any other, the lab holds each Deliver instead.
type Linked interface {
	ImposesLinks()
}

// Confirming is a Bus whose publisher hears of a refusal after Publish has returned, as
// with a broker's confirms. On any other, a command that is declared Rejected by then
// counts as lost, since its sender took it for accepted.
type Confirming interface {
	ConfirmsLater()
}

// Wired is a Bus that encodes events. The report gives its traffic.
type Wired interface {
	Traffic() Traffic
}

// Traffic is what one process has put on and taken off the wire.
type Traffic struct {
	SentBytes, ReceivedBytes int64
	Encoding, Decoding       time.Duration
}
