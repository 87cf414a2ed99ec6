package bus

import (
	"context"
	"errors"
	"time"

	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Queue is a Bus whose subscribers can share events and acknowledge them. The lab
// asks for one when a subscriber has consume. labtest.TestQueue checks an adapter
// against this contract.
type Queue interface {
	Bus

	// CreateGroup returns once the bus keeps for g every event that is published
	// later, whether or not it has members. ctx ends when the run does. For a
	// setting that the bus cannot honour, the error wraps errors.ErrUnsupported.
	CreateGroup(ctx context.Context, g Group) error

	// Join adds a member to its group. It need not wait for partitions to move. The
	// member leaves cleanly when ctx ends, unless the cause is ErrCrashed: then it
	// is cut off, and nothing more is settled or committed for it. A member that
	// comes back joins again under the same name.
	Join(ctx context.Context, m Member) error

	// Remaining names the events that the bus still holds for a group, waiting or
	// unacknowledged. It is called once, before Close, when the context of every
	// member has ended. It may name acknowledged events too, if it would deliver them again.
	Remaining(ctx context.Context, group string) ([]uint64, error)
}

// ErrCrashed is the cause with which the context of Join ends in a crash.
var ErrCrashed = errors.New("the member crashed")

// Group is a subscription whose members share its events. Every function is set,
// and may be called from any goroutine.
type Group struct {
	Name    string
	Topics  []string
	Consume scenario.Consume // with its defaults
	Buffer  *scenario.Buffer // the bound on what waits in the bus, if there is one
	Options scenario.BusOptions

	// As a Subscriber's. An event that has had its attempts is declared DeadLettered.
	Declare func(Loss)
	Foreign func()
	Note    func(what string)

	// Disconnected is as a Subscriber's. A crash that the lab asked for is no disconnect.
	Disconnected func(why string) (reconnected func())

	// Setting records in the report what one of the broker's own settings was.
	Setting func(name, value string)

	// Differs tells the report of a way in which the bus treats this group otherwise than
	// the sim clock would. how is a sentence without its full stop.
	Differs func(how string)
}

// Member is one consumer in a group. Every function is set, and may be called from
// any goroutine.
type Member struct {
	Name  string
	Group string
	Link  scenario.Link

	// Offer hands over a delivery, and does not block: it is for the bus to keep
	// within the group's prefetch. A partition's events are offered in order.
	Offer func(Delivery)

	// Assigned tells the report which of a log's partitions the member has now.
	Assigned func(partitions []int)

	// Stalled is as a Subscriber's.
	Stalled func() time.Duration
}

// Delivery is one event in one member's hands.
type Delivery struct {
	Event
	Partition int // of a log, from 0

	// Settle is called at most once, and never if the member leaves or crashes first.
	// One member's calls do not overlap. An error is noted in the report.
	Settle func(Settlement) error

	// Release may be nil. It is called after Settle, once the member has finished
	// with the event. With ack: before, only this tells that the member has room.
	Release func()
}

// Settlement is a member's answer to a delivery.
type Settlement uint8

const (
	// Ack says that the member has finished with the event. With ack: before it
	// comes on receipt.
	Ack Settlement = iota

	// Nack says that the handling failed. A queue delivers the event again after
	// its nack delay, or dead-letters it. A log gets none: its members try again in place.
	Nack
)
