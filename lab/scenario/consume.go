package scenario

import "time"

// Consume makes a subscriber leave its backlog in the bus, where its members share
// the events and acknowledge them.
type Consume struct {
	Kind     ConsumeKind `yaml:"kind,omitempty"`
	Prefetch int         `yaml:"prefetch,omitempty" as:"positive"` // the most that a member holds, those in hand included
	Ack      AckTime     `yaml:"ack,omitempty"`
	Attempts int         `yaml:"attempts,omitempty" as:"positive"` // deliveries of one event; zero is no limit

	// Zero is none.
	AckWait    time.Duration `yaml:"ack_wait,omitempty" as:"positive" only:"queue"` // from a delivery until it is given out again
	NackDelay  time.Duration `yaml:"nack_delay,omitempty" only:"queue"`
	MaxUnacked int           `yaml:"max_unacked,omitempty" as:"positive" only:"queue"` // over all members
	FIFO       bool          `yaml:"fifo,omitempty" only:"queue"`                      // one event of a key at a time, in order

	Partitions  int           `yaml:"partitions,omitempty" as:"positive" only:"log"`
	CommitEvery time.Duration `yaml:"commit_every,omitempty" as:"positive" only:"log"` // zero is after each poll
	PollLimit   time.Duration `yaml:"poll_limit,omitempty" as:"positive" only:"log"`   // between two polls of a member
	Session     time.Duration `yaml:"session,omitempty" as:"positive" only:"log"`      // until a crash is noticed
	Rebalance   time.Duration `yaml:"rebalance,omitempty" only:"log"`                  // how long a partition that moves stands still
	Eager       bool          `yaml:"eager,omitempty" only:"log"`                      // then every partition stands still
}

// ConsumeKind is how members share events.
type ConsumeKind string

const (
	Queue ConsumeKind = "queue" // any member takes the next event, as in RabbitMQ
	Log   ConsumeKind = "log"   // each partition has one member, as in Kafka
)

// AckTime is when a member acknowledges an event.
type AckTime string

const (
	AckAfter  AckTime = "after"  // it has been handled
	AckBefore AckTime = "before" // on receipt, so that a crash loses it
)

// Link is a subscriber's connection to the bus. Events cross it in order.
type Link struct {
	Delay     time.Duration `yaml:"delay,omitempty"`
	Bandwidth Bandwidth     `yaml:"bandwidth,omitempty" as:"positive"` // zero is no limit
}

// Bandwidth is a number of bytes a second.
type Bandwidth int64
