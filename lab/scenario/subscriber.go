package scenario

import "time"

// Subscriber is one consumer of the topic.
type Subscriber struct {
	Name        string             `yaml:"name"`
	Role        Health             `yaml:"role,omitempty"`
	Count       int                `yaml:"count,omitempty" as:"positive"` // copies, named NAME-1, NAME-2, ...
	Service     time.Duration      `yaml:"service,omitempty"`
	ServiceDist Distribution       `yaml:"service_dist,omitempty"`
	Workers     int                `yaml:"workers,omitempty" as:"positive"`
	Batch       *Batch             `yaml:"batch,omitempty"`
	Buffer      *Buffer            `yaml:"buffer,omitempty"`
	Policy      map[string]Policy  `yaml:"policy,omitempty"` // by class
	Controller  *Controller        `yaml:"controller,omitempty"`
	Budgets     map[string]float64 `yaml:"budgets,omitempty" as:"rate"` // events a second, by tenant
	Faults      []Fault            `yaml:"faults,omitempty"`
	Fail        float64            `yaml:"fail,omitempty" as:"fraction"` // the share of handlings that return an error
	Retry       *Retry             `yaml:"retry,omitempty"`
	BusOptions  BusOptions         `yaml:"bus_options,omitempty"`
}

// Health is what a subscriber is expected to do under the load.
type Health string

const (
	Healthy Health = "healthy"
	Slow    Health = "slow"
)

// Distribution is the spread of service times around their mean.
type Distribution string

const (
	Fixed       Distribution = "fixed"
	Exponential Distribution = "exponential"
	Lognormal   Distribution = "lognormal" // the logarithm has a deviation of 1
)

// Batch makes a handler take several events at once, in one service time.
type Batch struct {
	Size int           `yaml:"size" as:"positive"`
	Wait time.Duration `yaml:"wait,omitempty"` // for a batch to fill
}

// Buffer models what a transport does when full. It is blind to class.
type Buffer struct {
	Limit     int           `yaml:"limit" as:"positive"` // waiting events, not those being handled
	OnFull    Overflow      `yaml:"on_full"`
	Wait      time.Duration `yaml:"wait,omitempty"`                    // block this long first
	Reconnect time.Duration `yaml:"reconnect,omitempty" as:"positive"` // after a disconnect; zero is never
}

// Overflow is what a full buffer does.
type Overflow string

const (
	DropNewest   Overflow = "drop_newest"
	DropOldest   Overflow = "drop_oldest"
	RejectNewest Overflow = "reject"
	Block        Overflow = "block"
	Disconnect   Overflow = "disconnect"
)

// Policy is what a mailbox does with one class under pressure.
type Policy struct {
	Use       Use           `yaml:"use,omitempty"`
	Always    bool          `yaml:"always,omitempty"` // in normal mode too
	Admit     Admit         `yaml:"admit,omitempty"`
	Limit     int           `yaml:"limit,omitempty" as:"positive"` // reject once this many of the class wait
	Order     Order         `yaml:"order,omitempty"`
	MaxWait   time.Duration `yaml:"max_wait,omitempty" as:"positive"`
	KeepOneIn int           `yaml:"keep_one_in,omitempty" as:"positive"`
	TTL       time.Duration `yaml:"ttl,omitempty" as:"positive"`
}

// Use names a policy.
type Use string

const (
	Pass     Use = "pass"
	Sample   Use = "sample"
	Coalesce Use = "coalesce"
	Reject   Use = "reject"
	Durable  Use = "durable"
)

// Admit is who writes a durable class to the store.
type Admit string

const (
	BySubscriber Admit = "subscriber"
	ByPublisher  Admit = "publisher" // not over the bus, so also while the subscriber is down
)

// Order is which of the coalesced keys is served next.
type Order string

const (
	Oldest  Order = "oldest"  // the key that has waited longest
	Busiest Order = "busiest" // the key with most unserved updates
)

// Controller switches a mailbox between normal and controlled mode.
type Controller struct {
	Kind  ControllerKind `yaml:"kind,omitempty"`
	Enter Thresholds     `yaml:"enter,omitempty"`
	Leave Thresholds     `yaml:"leave,omitempty"`
}

// ControllerKind names a rule for leaving controlled mode.
type ControllerKind string

const (
	Hysteresis ControllerKind = "hysteresis" // the thresholds alone
	Adaptive   ControllerKind = "adaptive"   // also waits until the load is below capacity
)

// Thresholds are one side of a controller's band.
type Thresholds struct {
	AgeP99  time.Duration `yaml:"age_p99,omitempty" as:"positive"`
	Windows int           `yaml:"windows,omitempty" as:"positive"`
	Queue   int           `yaml:"queue,omitempty" as:"positive"`
}

// Fault is a stall or a crash that begins At a time since the run's start.
type Fault struct {
	At    time.Duration `yaml:"at"`
	Stall time.Duration `yaml:"stall,omitempty"`
	Crash time.Duration `yaml:"crash,omitempty"`
	Layer Layer         `yaml:"layer,omitempty"`
}

// Layer is what a stall pauses.
type Layer string

const (
	Handler    Layer = "handler"
	Connection Layer = "connection" // the reading of a broker's socket
)

// Retry is what follows a handling that fails or takes too long.
type Retry struct {
	Attempts    int           `yaml:"attempts,omitempty" as:"positive"` // the first included
	Backoff     time.Duration `yaml:"backoff,omitempty"`
	AckDeadline time.Duration `yaml:"ack_deadline,omitempty"`
}
