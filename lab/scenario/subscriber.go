package scenario

import (
	"slices"
	"time"
)

// Subscriber is one consumer of events.
type Subscriber struct {
	Name        string             `yaml:"name" required:""`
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

	Topics    []string                 `yaml:"topics,omitempty"`                // none is the scenario's topic
	Members   int                      `yaml:"members,omitempty" as:"positive"` // that share its events, each with its own workers
	Consume   *Consume                 `yaml:"consume,omitempty"`
	Guarantee Guarantee                `yaml:"guarantee,omitempty"`  // in place of the scenario's, field by field
	ServiceOf map[string]time.Duration `yaml:"service_of,omitempty"` // by class, in place of Service
	Uses      string                   `yaml:"uses,omitempty"`       // a resource, of which each handling holds a slot
	Link      *Link                    `yaml:"link,omitempty"`

	Bound         *Bound `yaml:"bound,omitempty"`
	CommandsFirst bool   `yaml:"commands_first,omitempty"` // in normal mode too

	// Each of these gives the handler's time as it was measured, in place of Service.
	ServicePercentiles *Percentiles `yaml:"service_percentiles,omitempty"`
	ServiceFile        string       `yaml:"service_file,omitempty"`   // a Prometheus histogram, or CSV
	ServiceColumn      string       `yaml:"service_column,omitempty"` // which of its histograms or columns

	// ServiceQuantiles is to ServiceFile what a phase's Series is to its Rates, and ServiceDir is as its RatesDir.
	ServiceQuantiles *Quantiles `yaml:"service_quantiles,omitempty" from:"ServiceFile"`
	ServiceDir       string     `yaml:"-"`

	RateLimit float64        `yaml:"rate_limit,omitempty" as:"limit"` // handlings begun a second, by all its members
	Autoscale *Autoscale     `yaml:"autoscale,omitempty"`
	StartUp   time.Duration  `yaml:"start_up,omitempty"` // of a member that is added after the start
	Grace     *time.Duration `yaml:"grace,omitempty"`    // from being told to stop to being killed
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
	Size int           `yaml:"size" as:"positive" required:""`
	Wait time.Duration `yaml:"wait,omitempty"` // for a batch to fill

	PerEvent time.Duration `yaml:"per_event,omitempty"` // added to the service time for each event
	Partial  bool          `yaml:"partial,omitempty"`   // one event's failure spares the rest
}

// Buffer models what a transport does when full. It is blind to class.
type Buffer struct {
	Limit     int           `yaml:"limit" as:"positive" required:""` // waiting events, not those being handled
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

// Bound limits all that a mailbox holds, in any mode, what is being handled or
// retried included. Unlike a Buffer, it keeps the promise of each kind.
type Bound struct {
	Bytes    Size     `yaml:"bytes,omitempty" as:"positive"` // of payloads
	Events   int      `yaml:"events,omitempty" as:"positive"`
	WhenFull WhenFull `yaml:"when_full,omitempty"`
}

// WhenFull is what becomes of an event that a Bound has no room for.
type WhenFull string

const (
	RefuseNew  WhenFull = "refuse"
	Wait       WhenFull = "wait"        // its publisher does
	ShedOldest WhenFull = "shed_oldest" // hints make way; if they cannot, it is refused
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

// Fault is a stall, a crash, an absence, some poison events or a deploy. It begins
// At a time since the run's start.
type Fault struct {
	At    time.Duration `yaml:"at"`
	Stall time.Duration `yaml:"stall,omitempty"`
	Crash time.Duration `yaml:"crash,omitempty"`
	Layer Layer         `yaml:"layer,omitempty"`
	Aim   time.Duration `yaml:"aim,omitempty"` // for how long a program's crash looks for the moment that loses most

	Away    time.Duration `yaml:"away,omitempty"`   // it unsubscribes cleanly for this long
	Poison  int           `yaml:"poison,omitempty"` // this many events, the first due from At, fail at every attempt
	Deploy  *Deploy       `yaml:"deploy,omitempty"`
	Members *Ordinals     `yaml:"members,omitempty"` // or copies; nil is all
}

// Ordinals pick members or copies of a subscriber, counting from 1.
type Ordinals []int

// Befalls reports whether the fault is one of member or copy n, counting from 1.
func (f Fault) Befalls(n int) bool { return f.Members == nil || slices.Contains(*f.Members, n) }

// Layer is what a stall pauses, or a crash ends.
type Layer string

const (
	Handler    Layer = "handler"
	Connection Layer = "connection" // the reading of a broker's socket; for a crash, a program's connections
)

// Retry is what follows a handling that fails or takes too long.
type Retry struct {
	Attempts    int           `yaml:"attempts,omitempty" as:"positive"` // the first included
	Backoff     time.Duration `yaml:"backoff,omitempty"`
	AckDeadline time.Duration `yaml:"ack_deadline,omitempty"`
	Mode        RetryMode     `yaml:"mode,omitempty"`                      // zero is Requeue
	MaxBackoff  time.Duration `yaml:"max_backoff,omitempty" as:"positive"` // the backoff doubles up to this, in either mode
	Jitter      float64       `yaml:"jitter,omitempty" as:"fraction"`
}

// RetryMode is where an event waits for its next attempt.
type RetryMode string

const (
	Requeue RetryMode = "requeue"  // apart from the worker, which goes on to other events
	InPlace RetryMode = "in_place" // with the worker, and the backoff doubles each time
)

// HasMailbox reports whether the lab queues events for the subscriber on any bus. On one
// that is not the lab's own, a subscriber without a mailbox leaves its backlog there.
func (s Subscriber) HasMailbox() bool {
	return s.Buffer != nil || len(s.Policy) > 0 || len(s.Budgets) > 0 || s.Controller != nil || s.Bound != nil || s.CommandsFirst
}
